import pytest
from hypothesis import given
from hypothesis import strategies as st
from world.toy_town import toy_town

import llmabm
from llmabm.io.ids import read_ids


def households(folder, *ids):
    (folder / "people.csv").write_text("household;age\n" + "".join(f"{each};40\n" for each in ids))
    people = llmabm.populate(toy_town(homes=20), n=None, seed=1, people=folder / "people.csv")
    return len({person.household for person in people})


@pytest.mark.parametrize(
    ("ids", "count"),
    [
        (["aB3", "Ab3", "aB3"], 2),
        (["01", "1"], 2),
        (["7", "7.0"], 1),
        (["7.0", "7.1", "7"], 3),
        (["1e+05", "100000", "1.1e+07"], 2),
        (["1E5", "100000"], 2),
        (["12345678901234567", "12345678901234568"], 2),
        (["Smith", "Jones", "Brown"], 3),
    ],
)
def test_distinct_ids_stay_distinct(tmp_path, ids, count):
    assert households(tmp_path, *ids) == count


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["1.23457E+11", "1.23458E+11"], "line 2.*has rounded"),
        (["5", "1,2E+11"], "line 3.*has rounded"),
        (["12345678901234500", "12345678901234500"], "has rounded"),
        (["1", "2", "Average"], "line 4.*total or an average"),
        (["H1", "Grand Total"], "total or an average"),
        (["1", "2", "Mittelwert", "Summe"], "line 4.*not a number"),
    ],
)
def test_rounded_ids_and_totals_are_refused(tmp_path, ids, message):
    with pytest.raises(llmabm.InputError, match=message):
        households(tmp_path, *ids)


@given(st.lists(st.from_regex(r"[aAbB0-9]{1,4}[0-9]", fullmatch=True), min_size=1, max_size=6))
def test_plain_ids_are_read_as_they_are(tmp_path_factory, ids):
    (file := tmp_path_factory.getbasetemp() / "ids.csv").write_text(
        "id,n\n" + "".join(f"{i},1\n" for i in ids)
    )
    assert read_ids(llmabm.read_table(file), "id").tolist() == ids


def test_none_is_a_category_but_no_number_and_no_place(tmp_path):
    (file := tmp_path / "people.csv").write_text("household,age,base,religion\n1,40,None,None\n2,50,NA,NA\n")
    table = llmabm.read_table(file)
    assert table.text("religion").tolist() == ["None", ""]
    assert table.numbers(["base"], blanks=True)["base"].isna().all()
    assert len(llmabm.populate(toy_town(homes=5), n=None, seed=1, people=file)) == 2
