import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import scripted

import llmabm
from llmabm.lab.calibration import calibrate
from llmabm.lab.robustness import check_claim
from llmabm.modelling.host import host_of
from llmabm.runs.measures import Measures, estimates


class Accidents(llmabm.TownModel):
    """One accident every `gap` days, or none at all. `wait` has a value only on such days."""

    has_rules = True

    def __init__(self, gap: int = 1, **kwargs):
        super().__init__(**kwargs)
        self.gap = gap

    def step_agents(self):
        if self.hour == 12 and self.gap and self.day % self.gap == 0:
            self.today.update(accidents=1, cost=2.5)

    def summarise_day(self):
        return super().summarise_day() | ({"wait": 0.5} if self.today else {})


class Ratio(llmabm.Model):
    has_rules = True

    def __init__(self, left: int = 1, **kwargs):
        super().__init__(**kwargs)
        self.left = left

    def summarise_day(self):
        row = {"ratio": -math.inf if self.left < 1 and self.time > 1 else 1.5, "other": 0.5 * self.left}
        return row | {"sometimes": 1.5 if self.time > 1 else None} | ({"sales": 3} if self.left > 0 else {})


@pytest.mark.usefixtures("undrawn")
def test_a_day_or_a_run_without_a_count_is_zero(tmp_path, caplog):
    done = llmabm.sweep(Accidents, {"gap": [1, 3, 0]}, days=3, seeds=2, llm="rules", out=tmp_path)
    means = done.means.pivot(index="gap", columns="measure", values="mean").loc[[1, 3, 0]]
    assert means["accidents"].tolist() == pytest.approx([1, 1 / 3, 0])
    assert means["cost"].tolist() == pytest.approx([2.5, 2.5 / 3, 0])
    assert means["wait"].tolist()[:2] == [0.5, 0.5] and "wait has no value in 10 of 18 days" in caplog.text
    assert done.differences.query("measure == 'accidents'")["difference"].tolist() == pytest.approx(
        [-2 / 3, -1]
    )
    assert pd.read_csv(tmp_path / "results.csv")["accidents"].notna().all()


def test_a_run_and_its_collector_have_the_zeros_and_it_replays_without_them(tmp_path, no_plots):
    done = llmabm.run(Accidents, gap=2, days=2, llm="rules", out=tmp_path)
    assert done.daily["accidents"].tolist() == done.model.datacollector.model_vars["accidents"] == [1, 0]
    assert [row["cost"] for row in host_of(done.model).rows_so_far()] == [2.5, 0]
    llmabm.write_csv(pd.DataFrame(done.model.daily), tmp_path / "daily.csv")  # as version 0.1 wrote it
    assert llmabm.replay(tmp_path, scenario=Accidents).record["days"] == 2


def test_an_infinite_measure_has_no_mean_and_the_report_says_so(tmp_path, caplog):
    done = llmabm.sweep(Ratio, {"left": [0, -1, 1]}, days=3, seeds=2, llm="rules", out=tmp_path)
    ratio = done.means.query("measure == 'ratio'")
    assert ratio["mean"].isna().tolist() == [True, True, False] and (ratio["runs"] == 2).all()
    assert done.differences.query("measure == 'ratio'")["difference"].isna().tolist() == [True, True]
    assert done.means.query("measure == 'sales'")["mean"].tolist() == [0, 0, 3]
    for note in ("ratio is infinite in 8 of 18 days", "sales is sometimes left out"):
        assert note in caplog.text and note in (tmp_path / "report.html").read_text()


def test_a_report_plots_measures_with_gaps_and_infinities(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr("llmabm.report.page._png", figures.append)
    llmabm.run(Ratio, left=0, days=3, llm="rules", out=tmp_path)
    assert [ax.get_title().lower() for ax in figures[0].axes] == ["ratio", "other", "sometimes"]
    assert figures[0].axes[0].texts[0].get_text() == "infinite on 2 days"


@pytest.mark.usefixtures("undrawn")
def test_a_claim_about_an_infinite_measure_is_refused(tmp_path):
    with pytest.raises(llmabm.InputError, match="ratio is infinite in some runs"):
        check_claim(
            Ratio,
            "ratio rises",
            compare="left=0,1",
            llm=scripted(),
            bundled=False,
            days=2,
            seeds=2,
            out=tmp_path,
        )


@pytest.mark.usefixtures("undrawn")
def test_a_calibration_can_choose_the_values_under_which_nothing_is_counted(tmp_path):
    (tmp_path / "seen.csv").write_text("day,sales\n0,0\n1,0\n")
    settings = {"llm": "rules", "trials": 2, "seeds": 1, "check_seeds": 1, "hold_out": "none"}
    done = calibrate(Ratio, {"left": [1, 0]}, targets=tmp_path / "seen.csv", out=tmp_path / "fit", **settings)
    assert done.values == {"left": 0}


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=4), min_size=1, max_size=4))
def test_leaving_out_zeros_changes_no_mean(runs):
    def means(keep):
        rows = {(0, seed): [{"n": n} if keep(n) else {} for n in run] for seed, run in enumerate(runs)}
        found = estimates(Measures(rows, {run: {} for run in rows}, ()).by_run)
        return found["n"].mean if found else 0

    assert means(bool) == pytest.approx(means(lambda n: True))


def test_a_long_list_of_values_is_checked_by_a_sample_with_its_ends(tmp_path):
    built = []

    class Picky(Ratio):
        def __init__(self, left: int = 1, **kwargs):
            super().__init__(left, **kwargs)
            built.append(left)
            if left == 499:
                raise llmabm.InputError("left is too large.")

    with pytest.raises(llmabm.InputError, match="With left=499"):
        llmabm.sweep(Picky, {"left": range(500)}, llm="rules", out=tmp_path)
    assert len(built) == 5


def test_an_action_that_a_run_lacks_counts_as_unused_without_a_note():
    measures = Measures({(0, 1): [{"day": 0}], (1, 1): [{"day": 0, "uses_dog": 3}]}, {}, ())
    assert measures.by_run["uses_dog"].tolist() == [0, 3] and not list(measures.notes())
