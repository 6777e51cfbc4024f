import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scripted import scripted

import llmabm
from llmabm import InputError
from llmabm.models.lockdown import Lockdown

FEVER = 'format = 1\nname = "fever"\n[state.fever]\nstart = 1\n[[rule]]\neffects.fever = "fever + 1"\n'
STALL = (
    'format = 2\nname = "stall"\nparameter.stalls.value = 0\nplace = [{ kind = "stall", count = "stalls" }]\n'
)
FLOOD = """
format = 2
name = "flood"
state.mud.of = "area"
rule = [{ of = "area", effects.mud = "mud + 1" }]
place = [{ kind = "shelter", outside = "flood", shelter = true }]
agent = [{ kind = "warden", count = 2 }]

[[shock]]
name = "flood"
news = "The river has flooded."
start = 1
area = { longitude = 26.9525, latitude = 60.5304, radius_m = 400 }
closes = "everything"
closes_streets = true
closes_homes = true
"""


class Cell(llmabm.Agent):
    size = llmabm.Column(int)
    stage = llmabm.Column(object)

    def __init__(self, model):
        super().__init__(model)
        self.size, self.stage = 0, "young"


class Dish(llmabm.Model):
    """Each day the oldest cell dies, the others grow, and one is born. A feature comes on day 1."""

    has_rules = True

    def __init__(self, feature: str = "", **kwargs):
        super().__init__(**kwargs)
        self.feature = feature
        Cell.create_agents(self, 2)
        llmabm.Agent(self)

    def step(self):
        cells = list(self.agents_by_type[Cell])
        cells[0].remove()
        for cell in cells[1:]:
            cell.size, cell.stage = cell.size + 1, "old"
        Cell(self)
        if self.time == 2:
            self.add_feature(self.feature)


class Churning(Lockdown):
    """Someone leaves each noon, and accidents are counted with a place and without."""

    def step_agents(self):
        super().step_agents()
        if self.hour == 12:
            next(agent for agent in self.agents if not agent.at_home).remove()
            self.today["accidents"] += 2
            self.count_at(self.ids[5], "accidents", 0.5)
            self.today["rumours"] += 1


class Market(Lockdown):
    def step_agents(self):
        for place in range(len(self.town.original.places), len(self.town.places)):
            self.count_at(place, "sales")


def assert_totals_are_the_daily_ones(results):
    daily = pd.read_csv(results.folder / "daily.csv").set_index("day")
    counts = daily.drop(columns=["date", "lockdown", "share_at_home"])
    visits = counts.filter(like="visits_")
    assert visits.to_numpy().sum() > 0
    for table in (results.areas, results.places):
        assert table[counts.columns].sum().tolist() == counts.sum().tolist()
    assert (results.areas_by_day.groupby("day")[counts.columns].sum() == counts).all(axis=None)
    assert (results.state.groupby("day")[visits.columns].sum() == visits).all(axis=None)
    trips = pd.crosstab(results.trips["day"], "visits_" + results.trips["purpose"])
    assert (trips.reindex(columns=visits.columns, fill_value=0) == visits).all(axis=None)
    return daily


def test_every_table_adds_up_to_the_daily_one(burglary):
    results = llmabm.load_run(burglary)
    daily = assert_totals_are_the_daily_ones(results)
    areas = results.areas_by_day
    at_home = (areas["share_at_home"] * areas["residents"]).groupby(areas["day"]).sum() / 420
    assert at_home.tolist() == pytest.approx(daily["share_at_home"].tolist(), abs=1e-6)
    assert set(results.occupancy.groupby(["day", "hour"])["people"].sum()) == {420}
    made = burglary.model.attempts.query("succeeded")["place"].map(results.town.places["area_id"])
    by_area = results.areas.set_index("area_id")["burglaries_home"]
    assert by_area[(by_area > 0) & by_area.index.notna()].to_dict() == made.value_counts().to_dict() != {}


@pytest.mark.parametrize("behaviour", ["habits", "hourly"])
def test_so_it_does_when_agents_leave_and_counts_lack_a_place(
    tmp_path, without_reports, behaviour, caplog, town
):
    settings = {"llm": scripted(), "agents": 40, "days": 2, "review": "off", "behaviour": behaviour}
    done = without_reports(llmabm.run, Churning, town=town, out=tmp_path, **settings)
    assert_totals_are_the_daily_ones(results := llmabm.load_run(done))
    assert results.agents["removed"].sum() == 2
    assert results.places.query("accidents > 0")["accidents"].tolist() == [1, 4]
    assert results.rates("accidents")["mean"].max() > 0 and "4 of accidents had no place" in caplog.text
    with pytest.raises(InputError, match="rumours was counted without a place"):
        results.rates("rumours")


def test_the_places_agents_and_variables_that_a_feature_adds_are_in_the_tables(
    tmp_path, without_reports, town
):
    (tmp_path / "flood.toml").write_text(FLOOD)
    town = llmabm.Town(
        town.name, town.crs, town.places.assign(listed=True), town.street_table, areas=town.areas
    )
    settings = {"llm": "rules", "agents": 200, "days": 2, "feature": [tmp_path / "flood.toml"]}
    done = without_reports(llmabm.run, "lockdown", town=town, out=tmp_path / "run", **settings)
    assert_totals_are_the_daily_ones(results := llmabm.load_run(done))
    assert (results.trips["destination"] == "shelter #1").any() and results.trips["metres"].notna().all()
    assert results.occupancy.groupby(["day", "hour"])["people"].sum().unique().tolist() == [202]
    assert results.agents.query("not resident")["role"].tolist() == ["warden"] * 2
    assert results.areas_by_day.groupby("day")["mean_mud"].max().tolist() == [1, 2]
    assert results.places.set_index("id").loc["shelter #1", "area_id"] in set(town.areas["area_id"])
    assert results.export(tmp_path / "flood.gpkg", "places")["places"].is_file()


def test_a_place_that_only_one_arm_has_is_compared_with_nothing(tmp_path, without_reports):
    (tmp_path / "stall.toml").write_text(STALL)
    settings = {"llm": "rules", "agents": 40, "days": 1, "seeds": 1, "feature": [tmp_path / "stall.toml"]}
    arms = {"parameters.stalls": [0, 1]}
    swept = llmabm.load_sweep(without_reports(llmabm.sweep, Market, arms, out=tmp_path / "sweep", **settings))
    change = llmabm.compare(*(swept.where({"parameters.stalls": n}) for n in (0, 1)), measure="sales")
    assert change.by_area[["id", "a", "difference"]].to_numpy().tolist() == [["stall #1", 0, 24]]
    assert "On the map" in change.figures and swept.places["id"].tolist().count("stall #1") == 1


def test_trips_form_each_agents_path_and_explain_the_occupancy(burglary):
    results = llmabm.load_run(burglary)
    trips, agents = results.trips, results.agents.set_index("agent")
    before = trips.groupby("agent")["destination"].shift().fillna(trips["agent"].map(agents["home"]))
    assert (trips["origin"] == before).all() and trips["metres"].notna().all()
    assert set(trips.dropna(subset="purpose")["mode"]) <= {"walk", "cycle", "bus", "car"}
    home = trips["action"] == "home"
    assert trips["mode"][home].equals(trips.groupby("agent")["mode"].shift()[home].fillna(trips["mode"]))
    assert trips["mode"][home].notna().mean() > 0.9  # those who were out as the run began have none
    at_noon = trips[(trips["time"] <= 12) & (trips["until"].fillna(99) > 12)].set_index("agent")[
        "destination"
    ]
    where = at_noon.reindex(agents.index).fillna(agents["home"]).value_counts().to_dict()
    assert results.occupancy.query("day == 0 and hour == 12").set_index("place")["people"].to_dict() == where
    start = results.town.place(trips["origin"].iloc[-1])
    assert trips.crs == results.town.crs and trips.geometry.iloc[-1].coords[0] == (start.x, start.y)
    pd.testing.assert_frame_equal(results.read("trips", 0), trips[trips["day"] == 0])


def test_agents_have_their_areas_columns_and_their_state(burglary):
    results, model = llmabm.load_run(burglary), burglary.model
    agents, last = results.agents.set_index("agent"), results.read("state", 1).set_index("agent")
    for agent in (model.crowd[7], model.burglars[3]):
        row, state = agents.loc[agent.unique_id], last.loc[agent.unique_id]
        assert (row["class"], row["age"], row["home"]) == (
            type(agent).__name__,
            agent.age,
            model.ids[agent.home],
        )
        assert (row["area_id"], row["deprivation"]) == (agent.area.area_id, agent.area.deprivation)
        assert (state["food"], state["need"]) == (agent.household.state["food"], agent.state["need"])
    security = results.read("place_state", 1)["security"]
    assert security.tolist() == [each["security"] for each in model.place_state.values()]


def test_a_model_without_a_town_keeps_its_agents_and_their_columns(tmp_path, without_reports):
    (feature := tmp_path / "fever.toml").write_text(FEVER)
    done = without_reports(llmabm.run, Dish, feature=str(feature), llm="rules", days=3, out=tmp_path / "run")
    results = llmabm.load_run(done.folder)
    assert results.agents["class"].tolist() == ["Cell", "Cell", "Agent", "Cell", "Cell", "Cell"]
    assert results.agents["removed"].tolist() == [True, True, False, True, False, False]
    state = results.state.set_index(["day", "agent"])
    assert state.loc[0, "size"].fillna(-9).to_dict() == {2: 1, 3: -9, 4: 0}
    assert state.loc[1, "stage"].dropna().tolist() == ["old", "young"]
    assert state.xs(3, level="agent")["fever"].fillna(-9).tolist() == [-9, 1, 2]
    with pytest.raises(InputError, match="has no town"):
        results.trips  # noqa: B018


def test_keeping_changes_nothing_and_a_resumed_run_keeps_the_same(tmp_path, without_reports, monkeypatch):
    monkeypatch.setattr("llmabm.runs.tables.spool._ROWS_IN_MEMORY", 50)
    settings = {"llm": "rules", "agents": 40, "burglars": 5, "boldness": 5}
    for name, days, keep in (("whole", 2, "all"), ("bare", 2, "none"), ("halved", 1, "trips, state")):
        without_reports(llmabm.run, "burglary", days=days, keep_tables=keep, out=tmp_path / name, **settings)
    without_reports(llmabm.resume, tmp_path / "halved", days=2)
    whole, bare, halved = (llmabm.load_run(tmp_path / name) for name in ("whole", "bare", "halved"))
    assert whole.events.equals(bare.events) and whole.daily.equals(bare.daily)
    assert whole.trips.equals(halved.trips) and whole.state.equals(halved.state)
    assert bare.tables == ["daily", "events", "answers"] and "occupancy" not in halved.tables
    with pytest.raises(InputError, match="Did you mean 'trips'"):
        llmabm.run("lockdown", llm="rules", keep_tables="trip", out=tmp_path / "wrong")
    (tmp_path / "whole/kept-tables/mine.csv").touch()
    with pytest.raises(InputError, match="also holds kept-tables/mine"):
        llmabm.run("lockdown", llm="rules", out=tmp_path / "whole", overwrite=True)


def test_a_large_run_keeps_only_totals_and_makes_no_objects(tmp_path, without_reports, monkeypatch):
    monkeypatch.setattr("llmabm.runs.tables.names.MOST_AGENT_DAYS", 99)
    for keep, tables in ((None, ["areas"]), ("all", ["areas", "agents", "state", "trips", "occupancy"])):
        settings = {"llm": "rules", "agents": 100, "days": 1, "keep_tables": keep}
        done = without_reports(llmabm.run, "lockdown", out=tmp_path / str(keep), **settings)
        assert done.record["tables"] == tables and done.model.crowd.unmade == 100
    with pytest.raises(InputError, match="--out NEW --keep trips"):
        llmabm.load_run(tmp_path / "None").read("trips")


def test_only_the_tables_that_are_asked_for_are_read(burglary, monkeypatch):
    opened, read = [], pq.read_table
    monkeypatch.setattr(pq, "read_table", lambda path, **more: opened.append(path.stem) or read(path, **more))
    results = llmabm.load_run(burglary.folder)
    assert len(results.daily) == 2 and opened == [] and "town" not in vars(results)
    assert len(results.areas) == 15 and opened == ["totals", "counts"]
    assert set(results.read("state", days=1)["day"]) == {1} and opened[2:] == ["state"]


@pytest.mark.usefixtures("undrawn")
def test_a_run_of_the_first_release_gives_what_it_has_and_says_how_to_get_the_rest(first_release):
    results = llmabm.load_run("runs/burglary")
    assert len(results.events) and len(results.answers) and results.town.name == "Village"
    with pytest.raises(InputError, match="llmabm replay runs/burglary --out NEW --keep trips"):
        results.read("trips")
    assert list(results.export("old.gpkg")) == ["daily", "events", "streets"]
    llmabm.replay("runs/burglary", "NEW", keep_tables="all", progress=False)
    assert_totals_are_the_daily_ones(llmabm.load_run("NEW"))
    study = llmabm.load_sweep("sweep")
    assert len(study.daily) == 4 and "Day by day" in study.figures
    assert study.run(2, where="camping").daily["day"].tolist() == [0, 1]


def test_a_sweeps_areas_are_means_over_seeds(swept):
    study = llmabm.load_sweep(swept)
    means = swept.means.query("measure == 'visits_work'")["mean"].tolist()
    for table in (study.areas, study.places, study.areas_by_day, study.daily):
        totals = table.groupby("lockdown_day", sort=False)["visits_work"].sum()
        assert (totals / 2).tolist() == pytest.approx(means)
    area = study.where(lockdown_day="none").areas.iloc[0]
    each = [study.run(seed, lockdown_day=None).areas["visits_work"].iloc[0] for seed in (1, 2, 3)]
    assert area["visits_work_high"] == pytest.approx(np.mean(each) + 4.302653 * np.std(each, ddof=1) / 3**0.5)
    assert area["deprivation"] == study.run(1, lockdown_day=0).town.areas["deprivation"][0]
    assert len(list(swept.folder.glob("kept-tables/town-*"))) == 1
    with pytest.raises(InputError, match="No run has lockdown_day=4"):
        study.where(lockdown_day=4)


def test_a_sweep_does_its_runs_again_only_for_tables_that_are_asked_for(tmp_path, without_reports):
    def start(**more):
        settings = {"llm": "rules", "agents": 10, "days": 1, "seeds": 1, "out": tmp_path}
        return without_reports(llmabm.sweep, "lockdown", **settings, **more).skipped

    assert [start(keep_tables="none"), start()] == [0, 1]
    with pytest.raises(InputError, match="start the sweep again with --keep areas"):
        llmabm.load_sweep(tmp_path).rates("visits_work", "role")
    assert [start(keep_tables="trips"), start(keep_tables="trips")] == [0, 1]
    assert len(llmabm.load_sweep(tmp_path).run(1).trips) > 0


def test_a_link_out_of_the_folder_and_a_later_format_are_refused(first_release, tmp_path):
    (tmp_path / "runs/rules/daily.csv").unlink()
    (tmp_path / "runs/rules/daily.csv").symlink_to(tmp_path / "runs/real/daily.csv")
    with pytest.raises(InputError, match="leads out of"):
        llmabm.load_run("runs/rules").read("daily")
    (tmp_path / "runs/real/run.json").write_text('{"format": 2}')
    with pytest.raises(llmabm.StorageError, match="has format 2"):
        llmabm.load_run("runs/real")
    with pytest.raises(InputError, match="load_sweep"):
        llmabm.load_run("sweep")
