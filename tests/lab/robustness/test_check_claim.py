import re

import own_scenario
import pandas as pd
import pytest
from own_scenario import Closed, Commute, Commuter
from scripted import scripted

from llmabm import InputError, LLMABMError, TownModel
from llmabm.cli.main import main
from llmabm.io.files import bundled
from llmabm.lab.robustness import analysis, check_claim, report
from llmabm.lab.robustness.variants import assemble, bundled_variants, own_variants
from llmabm.llm.templates import Templates
from llmabm.report.page import Page

pytestmark = pytest.mark.usefixtures("quick_sweeps")

STRIKE = {"strike": [None, "The buses are on strike."]}
BUNDLED = [
    *bundled_variants("rewording", "robustness/rewordings"),
    *bundled_variants("persona format", "robustness/persona_formats"),
]


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "page", lambda *arguments: Page("", "", [], []))

    def check(llm, claim="drive rises", scenario=Commute, **options):
        options = {"compare": STRIKE, "seeds": 3, "days": 1, "out": tmp_path / "study"} | options
        return check_claim(scenario, claim, llm=llm, progress=False, **options)

    return check


def driver(name, flips_on=None):
    """It drives in a strike and otherwise stays at home, or the reverse if its prompt holds some words."""

    def logprob(prompt, text):
        flipped = bool(flips_on) and flips_on in f"{prompt.system} {prompt.user}"
        return -0.1 if text == ("drive" if ("strike" in prompt.user) != flipped else "stay") else -40

    return scripted(logprob, name=name)


def test_three_steady_families_are_robust_and_three_sizes_are_not(check):
    quick = {"temperatures": [], "bundled": False, "rewordings": {"style": "Well. "}}
    sizes = [driver(f"HuggingFaceTB/SmolLM2-{size}") for size in ("135M", "360M", "1.7B")]
    done = check(sizes, **quick)
    assert done.tier == 1 and "1 model family (smollm)" in done.verdict
    done = check(
        [sizes[0], driver("acme/a"), driver("mine.gguf"), "rules"], families={"mine.gguf": "b"}, **quick
    )
    assert done.tier == 2
    assert done.models["perturbations"].tolist() == [1, 1, 1, 0]
    assert [text.split(" was")[0] for text in done.not_tried] == ["No persona format", "No other temperature"]


def test_a_sign_that_depends_on_the_format_is_caught_and_other_claims_reuse_the_runs(check, monkeypatch):
    done = check(llm := driver("acme/a", flips_on="| About you"))
    assert dict(done.cells[["variant", "effect"]].values) == {
        **dict.fromkeys(["baseline", "roleplay", "survey", "bullets", "0.7", "1.4"], 1),
        "table": -1,
    }
    assert done.models.loc[0, ["sign_stability", "fragility"]].tolist() == pytest.approx([5 / 6, 2])
    monkeypatch.setattr("llmabm.runs.sweeps.job.Job.execute", None)
    quick = {"bundled": False, "temperatures": []}
    assert check(llm, "drive falls", **quick).tier == 0
    assert check(llm, "last_drive rises", threshold=0.9, **quick).tier == 1
    assert check(llm, "last_drive rises", threshold=1, **quick).tier == 0


def test_temperatures_cannot_outvote_a_wording():
    kinds = ["baseline", "rewording", *["temperature"] * 4]
    cells = pd.concat(
        pd.DataFrame({"model": name, "kind": kinds, "effect": [1, -1, 1, 1, 1, 1], "holds": True})
        for name in ("acme/a", "bolt/b", "core/c")
    )
    models = analysis.models_table(cells, analysis.Claim("drive", 1, 0), {})
    assert (models["sign_stability"] == 0.8).all() and analysis.grade(models).tier == 1


class Thefts(TownModel):
    def __init__(self, every: int = 1, **kwargs):
        super().__init__(**kwargs)
        self.every = every

    def step_agents(self):
        if self.hour == 0 and self.day % self.every == 0:
            self.today["thefts"] += 1


def test_a_count_is_0_on_days_with_none_and_overwriting_discards_every_sweep(check, tmp_path):
    options = {"compare": "every=1,2", "days": 2, "seeds": 2, "temperatures": [], "bundled": False}
    (old := tmp_path / "study" / "sweeps" / "old").mkdir(parents=True)
    for file in (old / "sweep.json", tmp_path / "study" / "robustness.json"):
        file.write_text('{"versions": {"llmabm": ')
    done = check(scripted(), "thefts falls", Thefts, overwrite=True, **options)
    assert done.cells["effect"].tolist() == [-0.5] and not old.exists()


def test_a_closed_constructor_is_graded_with_nothing_claimed_to_be_tried(check):
    done = check(driver("acme/a"), scenario=Closed)
    assert (done.tier, len(done.cells), len(done.not_tried)) == (1, 1, 4)
    assert done.models["sign_stability"].isna().all()


def test_a_rewording_that_reaches_no_question_is_never_counted(check, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "choose.jinja").write_text("{{ persona }} So: {{ question }}")
    done = check(llm := driver("acme/a"), prompts=own, temperatures=[2])
    assert done.cells["kind"].tolist() == ["baseline", "temperature"]
    assert done.models["among_wordings"].isna().all()
    (misnamed := tmp_path / "misnamed").mkdir()
    (misnamed / "chose.jinja").write_text("{{ question }}")
    with pytest.raises(InputError, match="misnamed changes no question"):
        check(llm, prompts=own, rewordings=misnamed)


class Worrier(Commuter):
    async def act(self):
        await super().act()
        if self.model.news:
            await self.rate("How worried are you?", 1, 5)


class Worries(Commute):
    def __init__(self, strike: str | None = None, **kwargs):
        super().__init__(n=2, strike=strike, **kwargs)
        Worrier(self)


def test_only_a_file_of_the_users_is_said_to_be_unused(check, tmp_path, caplog):
    (own := tmp_path / "own").mkdir()
    for name in ("choose", "rat"):
        (own / f"{name}.jinja").write_text("{{ persona }} So: {{ question }}")
    done = check(driver("acme/a"), scenario=Worries, rewordings=own, temperatures=[], seeds=2)
    assert (
        done.folder / "prompts" / "persona-format-table" / "rate.jinja"
    ).exists()  # asked only in a strike
    assert re.findall(r"never used .*/(\w+\.jinja)", caplog.text) == ["rat.jinja"]


@pytest.mark.parametrize("variant", BUNDLED, ids=lambda variant: variant.name)
def test_bundled_variants_change_the_words_and_keep_every_fact(variant, tmp_path):
    names = {path.relative_to(variant.prompts).as_posix() for path in variant.prompts.rglob("*.*")}
    assert assemble(variant, None, names, tmp_path / "prompts", tmp_path)
    words = (
        "persona question fields news household role needs day time job company trust health situation aim"
    )
    facts = {word: f"<{word}>" for word in words.split()} | {"low": 11, "high": 12}
    facts |= {"target": "<target>", "going": "<going>", "reply": "<reply>", "light": "lit", "memory": "scare"}
    facts |= dict.fromkeys(["secured", "neighbours", "passers_by", "occupied", "flats", "near"], True)
    facts |= {"age": 44, "adults": 3, "children": 7, "income": 85}
    for name in (name.removesuffix(".jinja") for name in names if name.endswith(".jinja")):
        prompts = (
            Templates([*own, bundled("prompts")]).render(name, facts) for own in ([], [tmp_path / "prompts"])
        )
        old, new = (f"{prompt.system} {prompt.user} {prompt.reply}" for prompt in prompts)
        assert old != new
        assert set(re.findall(r"<\w+>|\d+", old)) == set(re.findall(r"<\w+>|\d+", new))


def test_a_toml_file_needs_only_what_it_changes(tmp_path):
    (tmp_path / "mine" / "lockdown").mkdir(parents=True)
    (tmp_path / "mine" / "lockdown" / "words.toml").write_text('roles.nurse = "a midwife"')
    assemble(*own_variants("rewording", [tmp_path / "mine"]), None, (), tmp_path / "made", tmp_path / "study")
    text = (tmp_path / "made" / "lockdown" / "words.toml").read_text()
    assert "a midwife" in text and "a 10-year-old child" in text and "hospital nurse" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"claim": "drive"}, "rises.*falls"),
        ({"claim": "driv rises"}, "Did you mean 'drive'"),
        ({"compare": None}, "Say what is compared"),
        ({"compare": "strike"}, "one scenario parameter and two values"),
        ({"compare": "strik=none,yes"}, "Did you mean 'strike'"),
        ({"strike": "x"}, "both compared and fixed"),
        ({"seeds": 1}, "With one seed"),
        ({"from_day": 1}, "from 0 to 0"),
        ({"temperatures": [-1]}, "0 or more"),
        ({"rewordings": "nowhere"}, "no folder nowhere"),
        ({"families": {"acme/b": "b"}}, "not one of the models"),
        ({"scenario": Closed, "temperatures": [2]}, r"Add \*\*kwargs"),
        ({"compare": "n=0,1"}, "3 runs of baseline failed.*division by zero"),
    ],
)
def test_mistakes_are_named(check, options, message):
    with pytest.raises(LLMABMError, match=message):
        check(driver("acme/a"), **options)


def test_the_command_on_a_real_model(tmp_path, small_model, home, capsys):
    options = "--seeds 2 --days 1 --set nurses=0 --temperatures 3 --no-bundled --rewording style=Now."
    arguments = ["--claim", "drive rises", "--compare", "strike=none,No buses run.", *options.split()]
    with pytest.raises(SystemExit) as ended:
        main(
            [
                "robustness",
                f"{own_scenario.__file__}:Commute",
                *arguments,
                f"--llm={small_model}",
                f"--out={tmp_path}/s",
            ]
        )
    assert ended.value.code == 0 and "Tier" in capsys.readouterr().out
    page = (tmp_path / "s" / "report.html").read_text()
    assert all(
        text in page for text in ("rewording: style=Now.", "temperature: 3", "No persona format was tried")
    )
