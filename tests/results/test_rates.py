import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import llmabm
from llmabm import InputError
from llmabm.cli.main import main
from llmabm.results.groups import NO_GROUP, grouped


def test_a_rate_is_a_groups_count_over_its_dwellings_or_residents(burglary):
    results = llmabm.load_run(burglary)
    areas = (
        results.read("areas", days=1)
        .groupby("note")[["burglaries_home", "visits_work", "dwellings", "residents"]]
        .sum()
    )
    for measure, base in (("burglaries_home", "dwellings"), ("visits_work", "residents")):
        rates = results.rates(measure, "note", per=100, days=1).set_index("note").loc[areas.index]
        assert rates["mean"].tolist() == pytest.approx((100 * areas[measure] / areas[base]).tolist())
        assert rates[base].tolist() == areas[base].tolist() and rates["ci_low"].isna().all()
    whole = results.rates("share_at_home", None)["mean"].item()
    assert whole == pytest.approx(results.daily["share_at_home"].mean(), abs=1e-6)


@pytest.mark.parametrize("measure", ["visits_grocery", "share_at_home", "food"])
def test_the_totals_and_the_agents_own_state_give_the_same_rates(burglary, measure):
    results = llmabm.load_run(burglary)
    by_role, by_class = (results.rates(measure, by) for by in ("role", "class"))
    state = results.state.join(results.agents.set_index("agent")[["role", "class"]], on="agent")
    own = state.assign(
        share_at_home=state["waking_hours_at_home"] / 16, visits_grocery=1000.0 * state["visits_grocery"]
    )
    for by, rates in (("role", by_role), ("class", by_class)):
        assert rates.set_index(by)["mean"].to_dict() == pytest.approx(
            own.groupby(by)[measure].mean().to_dict()
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measure": "burglary_home"}, "Did you mean 'burglaries_home'"),
        ({"measure": "burglaries_home", "by": "role"}, "counted at places"),
        ({"measure": "visits_work", "by": "deprived"}, "Did you mean 'deprivation'"),
        ({"measure": "visits_work", "days": [2]}, "days 0 to 1"),
        ({"measure": "share_at_home", "of": "dwellings"}, "leave out `of`"),
    ],
)
def test_a_rate_that_means_nothing_is_refused(burglary, arguments, message):
    with pytest.raises(InputError, match=message):
        llmabm.load_run(burglary).rates(**arguments)


@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.none(), min_size=1, max_size=40))
def test_groups_keep_their_values_in_order_and_lose_none(values):
    column = pd.Series(values, dtype=float)
    groups = grouped(column, column)
    assert ((np.asarray(groups) == NO_GROUP) == column.isna()).all() and len(groups.categories) <= 11
    assert pd.Series(groups.codes)[column.dropna().sort_values().index].is_monotonic_increasing


@pytest.mark.usefixtures("undrawn")
def test_a_comparison_pairs_runs_by_seed(swept, tmp_path):
    study = llmabm.load_sweep(swept)
    done = llmabm.compare(study.where(lockdown_day=None), study.where(lockdown_day=0), by="age", out=tmp_path)
    columns = ["difference", "ci_low", "ci_high"]
    assert done.overall[columns].to_numpy() == pytest.approx(swept.differences[columns].to_numpy(), abs=1e-9)
    assert done.by_day.groupby("measure", sort=False)["difference"].mean().tolist() == pytest.approx(
        done.overall["difference"].tolist()
    )
    for table, by in ((done.by_group, "age"), (done.by_area, "area")):
        a, b = (
            [study.run(seed, lockdown_day=day).rates("share_at_home", by)["mean"][0] for seed in (1, 2, 3)]
            for day in (None, 0)
        )
        assert table.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(
            stats.ttest_rel(b, a).confidence_interval()
        )
    page = (tmp_path / "report.html").read_text()
    assert (
        page.index("Overall") < page.index("Contents") < page.index("Limits of these")
        and page.count("<img") == 4
    )
    with pytest.raises(InputError, match="has 2 points"):
        llmabm.compare(study, study)


def test_two_runs_are_compared_from_the_command_line(tmp_path, without_reports, capsys, caplog):
    for name, more in (
        ("a", {"days": 2, "lockdown_day": None}),
        ("b", {"days": 1, "lockdown_day": 0, "seed": 2}),
    ):
        without_reports(llmabm.run, "lockdown", llm="rules", agents=60, out=tmp_path / name, **more)
    with pytest.raises(SystemExit) as stopped:
        main(
            [
                "compare",
                str(tmp_path / "a"),
                str(tmp_path / "b"),
                "--measure",
                "visits_leisure",
                "--out",
                str(tmp_path / "c"),
            ]
        )
    assert stopped.value.code == 0 and "different seeds" in caplog.text and "first 1 days" in caplog.text
    overall, places = (pd.read_csv(tmp_path / "c" / f"{name}.csv") for name in ("overall", "by_area"))
    assert places["difference"].sum() == overall.set_index("measure")["difference"]["visits_leisure"] < 0
