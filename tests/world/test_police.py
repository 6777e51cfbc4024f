import pytest
from world.toy_town import EAST, NORTH, degrees, toy_town

from llmabm.errors import InputError
from llmabm.world.police import read_burglaries

TOWN = toy_town()
HEADER = "Crime ID,Month,Longitude,Latitude,Crime type\n"


def crime(crime_id, month="2020-02", east=100, north=200, kind="Burglary"):
    longitude, latitude = degrees(east, north)
    return f"{crime_id},{month},{longitude:.6f},{latitude:.6f},{kind}\n"


@pytest.mark.parametrize("continental", [False, True])
def test_only_located_burglaries_in_town_are_kept(tmp_path, caplog, continental):
    text = (
        HEADER + crime("a") + crime("b", kind="Robbery") + crime("c", north=9000) + "d,2020-02,,,Burglary\n"
    )
    (tmp_path / "street.csv").write_text(
        text.replace(",", ";").replace(".", ",").upper() if continental else text
    )
    assert read_burglaries(tmp_path / "street.csv", TOWN).to_dict("records") == [
        {
            "x": pytest.approx(EAST + 100, abs=0.2),
            "y": pytest.approx(NORTH + 200, abs=0.2),
            "month": "2020-02",
        }
    ]
    assert "1 burglaries have no location" in caplog.text


def test_a_download_is_read_whole_and_each_crime_once(tmp_path):
    files = {
        "2020-01/2020-01-gwent-street.csv": HEADER + crime("a", "2020-01") + crime("", "2020-01") * 2,
        "2020-01/2020-01-gwent-street (1).csv": HEADER + crime("a", "2020-01"),
        "2020-01/2020-01-gwent-outcomes.csv": "Crime ID,Outcome type\na,Caution\n",
        "2020-02/2020-02-gwent-street.csv": HEADER + crime("b"),
        "2020-03/2020-03-gwent-street.csv": HEADER + crime("c", "2020-03", kind="Drugs"),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_burglaries(tmp_path, TOWN)["month"].tolist() == ["2020-01"] * 3 + ["2020-02"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + crime("a", north=9000), "None of the 1 burglaries .* near longitude -2.9"),
        (HEADER + "a,2020-02,,,Burglary\n", "None of the 1"),
        (HEADER + crime("a", kind="Drugs"), "no rows whose crime type is Burglary"),
        ("Month,Crime type\n2020-02,Burglary\n", "needs a column called 'Longitude'"),
        (None, "holds no street files"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    if text:
        (tmp_path / "street.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_burglaries(tmp_path, TOWN)


def test_a_forces_file_agrees_with_the_extract(shared_data):
    town = toy_town(homes=1000)  # it stands on central Newport
    month = read_burglaries(shared_data / "observed" / "2020-02-gwent-street.csv", town)
    years = read_burglaries(shared_data / "observed" / "newport_burglary_points.csv", town)
    assert month.equals(years[years["month"] == "2020-02"].reset_index(drop=True))
