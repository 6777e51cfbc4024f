"""Every format has a number and a sample, and a higher number is refused."""

import json
import re
import runpy
import shlex
import sqlite3
import struct
import sys
from contextlib import closing
from pathlib import Path
from zlib import crc32

import pyarrow.parquet as pq
import pytest
from formats.sampled import CAMP, SETS, SMALL_MODEL

import llmabm
from llmabm.cli.main import main
from llmabm.engine.departures import read_curve
from llmabm.lab.folder import TABLES
from llmabm.lab.shocks.cases import read_cases
from llmabm.world.habits import read_habits

ROOT = Path(__file__).parents[2]

#: For each module that defines a format, its samples.
DEFINED_IN = {
    "llmabm/engine/departures/curve.py": ["curve.toml"],
    "llmabm/lab/shocks/cases.py": ["written/cases.toml"],
    "llmabm/world/habits/format.py": ["habits.toml"],
    "llmabm/extend/review/approvals.py": ["runs/finished/extensions/decisions.json"],
    "llmabm/extend/draft/sheet.py": ["runs/finished/extensions/get-a-heater.toml"],
    "llmabm/extend/requests.py": ["runs/finished/requests/requests.json"],
    "llmabm/lab/calibration/store.py": ["calibration/runs/*.json"],
    "llmabm/lab/folder.py": [f"{kind}/{kind}.json" for kind in TABLES],
    "llmabm/lab/games/cards.py": ["validation/cards/*.json"],
    "llmabm/lab/juries/jury.py": ["written/jury.toml"],
    "llmabm/lab/leakage/probes.py": ["written/event.toml"],
    "llmabm/lab/surveys/files.py": ["written/survey.toml"],
    "llmabm/llm/cache.py": ["answers.sqlite"],
    "llmabm/llm/weights/lora.py": ["lora.gguf"],
    "llmabm/llm/weights/store.py": ["home/models/*/source.json"],
    "llmabm/perception/adapter.py": ["adapter.safetensors"],
    "llmabm/perception/sources.py": ["embeddings.parquet"],
    "llmabm/results/comparison.py": ["comparison/comparison.json"],
    "llmabm/results/files.py": ["runs/finished/run.json", "sweep/sweep.json"],
    "llmabm/runs/entries.py": ["runs/finished/journal.jsonl"],
    "llmabm/runs/folder.py": [
        f"runs/finished/{n}" for n in ("run.json", "events.parquet", "answers.parquet")
    ],
    "llmabm/runs/origins.py": ["home/runs/*.json"],
    "llmabm/runs/parameters/storage.py": ["calibration/settings.toml"],
    "llmabm/runs/sweeps/folder.py": ["sweep/sweep.json"],
    "llmabm/runs/sweeps/job.py": ["sweep/runs/*.json"],
    "llmabm/features/format.py": ["written/stall.toml"],
    "llmabm/viz/interviews.py": ["app/interviews.json"],
    "llmabm/world/maps/storage.py": ["town/town.json"],
    "llmabm/world/oxcgrt.py": ["written/oxcgrt-words.toml"],
    "llmabm/world/policy.py": ["written/timeline.toml"],
    "llmabm/world/population/shares.py": ["written/shares.toml"],
    "models/lockdown/personas.py": ["written/personas.toml"],
}

_DEFINITION = re.compile(r'^FORMAT = \d|^ +format: (?:int|Literal)\b|"format": \d', re.MULTILINE)
_HIGHEST = re.compile(
    r'(?:^FORMAT = |^ +format: (?:int = |Literal\[(?:\d+, )*)|"format": )(\d+)', re.MULTILINE
)
_IN_TEXT = re.compile(rb'(format\\?"? ?[:=] ?)(\d+)')
_IN_GGUF = re.compile(rb"(llmabm\.format\x04\0\0\0)(....)", re.DOTALL)
LATER = 9


def number_of(path):
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]
    if path.suffix == ".gguf":
        return struct.unpack("<I", _IN_GGUF.search(path.read_bytes())[2])[0]
    if path.suffix == ".parquet":
        metadata = pq.read_schema(path).metadata
        return int(metadata.get(b"format") or json.loads(metadata[b"llmabm"])["format"])
    return int(_IN_TEXT.search(path.read_bytes())[2])


def make_later(path):
    """Give a file a higher number and, where that is easy, nothing else that this version knows."""
    unknown = {"novelty": True, "format": LATER}
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"DROP TABLE answers; PRAGMA user_version = {LATER};")
    elif path.suffix == ".gguf":
        path.write_bytes(_IN_GGUF.sub(lambda found: found[1] + struct.pack("<I", LATER), path.read_bytes()))
    elif path.suffix == ".parquet":
        pq.write_table(pq.read_table(path).replace_schema_metadata({"llmabm": json.dumps(unknown)}), path)
    elif path.suffix == ".safetensors":
        path.write_bytes(_IN_TEXT.sub(rb"\g<1>%d" % LATER, path.read_bytes(), count=1))
    elif path.suffix == ".toml":
        path.write_text(f"novelty = true\nformat = {LATER}\n")
    else:
        path.write_text(json.dumps(unknown) + "\n")


def contents(folder):
    """All but locks, the weights, and what Python and llmabm note to save time."""
    return {
        path: crc32(path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file() and not re.search(r"\.lock$|/model\.gguf$|\.pyc$|/hashes/", path.as_posix())
    }


def test_every_format_that_a_module_defines_has_a_sample_with_its_number():
    sources = {
        path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
        for package in ("llmabm", "models")
        for path in (ROOT / package).rglob("*.py")
    }
    defining = {module for module, text in sources.items() if _DEFINITION.search(text)}
    assert defining == DEFINED_IN.keys(), "A format needs a sample. See docs/reference/files.md."
    for module, patterns in DEFINED_IN.items():
        highest = max(map(int, _HIGHEST.findall(sources[module])), default=None)
        for pattern in patterns:
            numbers = {number_of(path) for path in SETS[-1].glob(pattern)}
            assert len(numbers) == 1 and highest in (None, *numbers), f"{module} needs a new {pattern}."


_RULES = "run lockdown --llm rules --town ./town --agents 4 --days 1 --out new"
_STUDY = f"{CAMP} --compare news=calm,storm"


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("runs/rules/run.json", "resume runs/rules"),
        ("runs/rules/run.json", "replay runs/rules --out new"),
        ("runs/rules/run.json", "interview runs/rules 1 Why?"),
        ("runs/rules/run.json", "export runs/rules --out new.gpkg"),
        ("sweep/sweep.json", "methods sweep"),
        ("runs/rules/journal.jsonl", "resume runs/rules"),
        ("runs/finished/requests/requests.json", "requests approve runs/finished fly-a-kite"),
        ("runs/finished/extensions/decisions.json", "requests reject runs/finished get-a-heater"),
        ("runs/finished/extensions/decisions.json", f"{_RULES} --extensions runs/finished"),
        ("sweep/sweep.json", f"sweep {CAMP} --vary n=2,3 --out sweep"),
        ("calibration/calibration.json", f"calibrate {CAMP} --vary n=2,3 --targets x.csv --out calibration"),
        ("robustness/robustness.json", f"robustness {_STUDY} --claim 'n falls' --out robustness"),
        ("leakage/leakage.json", f"leakage {_STUDY} --out leakage"),
        ("validation/cards/*.json", "validate --llm rules --out validation"),
        ("validation/cards/*.json", "validate --card validation --out new"),
        ("answers.sqlite", f"run {CAMP} --llm {SMALL_MODEL} --cache answers.sqlite --out new"),
        ("home/models/*/source.json", f"run {CAMP} --llm {SMALL_MODEL} --cache answers.sqlite --out new"),
        ("lora.gguf", f"run {CAMP} --llm lora.gguf --cache answers.sqlite --out new"),
        ("town/town.json", "town show ./town --json"),
        ("embeddings.parquet", "embeddings show embeddings.parquet --town ./town"),
        (
            "adapter.safetensors",
            "run burglary --town ./town --set perception=embedded --set adapter=adapter.safetensors "
            f"--llm {SMALL_MODEL} --out new",
        ),
        ("jury-model/jury-model.json", "jury ask jury-model Hello"),
        ("written/jury.toml", "jury ask jury-model Hello --jury written/jury.toml"),
        ("written/survey.toml", "survey written/survey.toml --out new"),
        ("written/event.toml", f"leakage {_STUDY} --event written/event.toml --out new"),
        ("calibration/settings.toml", f"{_RULES} --settings calibration/settings.toml"),
        ("written/feature.toml", f"{_RULES} --set features=written/feature.toml"),
        ("written/timeline.toml", f"{_RULES} --set policy=written/timeline.toml"),
        ("written/shares.toml", f"{_RULES} --set shares=written/shares.toml"),
        ("written/personas.toml", f"{_RULES} --set personas=written/personas.toml"),
    ],
)
def test_a_later_format_is_refused_and_left_as_it_is(small_model, samples, own_home, capsys, file, command):
    (source,) = own_home.glob("models/*/source.json")
    source.with_name("model.gguf").symlink_to(small_model)
    (path,) = samples.glob(file)
    make_later(path)
    if path.name == "town.json":
        Path("town/places.parquet").unlink()
    before = contents(samples)
    with pytest.raises(SystemExit) as stopped:
        main(shlex.split(command))
    message = " ".join(capsys.readouterr().err.split())
    assert stopped.value.code == 2
    assert re.search(rf"has format {LATER}, and this llmabm reads up to format \d+\. Upgrade llmabm", message)
    assert contents(samples) == before


def test_later_words_for_oxcgrt_are_refused(samples):
    make_later(words := Path("written/oxcgrt-words.toml"))
    with pytest.raises(llmabm.LLMABMError, match=f"has format {LATER}"):
        llmabm.read_timeline("written/oxcgrt.csv", words=words)


@pytest.mark.parametrize("read", [read_habits, read_curve, lambda path: read_cases([path])])
def test_later_habits_curves_and_cases_are_refused(tmp_path, read):
    make_later(path := tmp_path / "later.toml")
    with pytest.raises(llmabm.LLMABMError, match=f"has format {LATER}, and this llmabm reads up to format 1"):
        read(path)


def test_a_set_of_samples_is_not_replaced_unless_asked(monkeypatch, capsys):
    script = Path(__file__).with_name("make_samples.py")
    monkeypatch.setattr(sys, "argv", [str(script), "1"])
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    with pytest.raises(SystemExit):
        runpy.run_path(str(script), run_name="__main__")
    assert "A released set must never change" in capsys.readouterr().err
