import shutil
import sys

import pytest
from formats.sampled import ELSEWHERE, SETS

import llmabm


@pytest.fixture(params=SETS, ids=lambda folder: folder.name)
def samples(request, tmp_path, monkeypatch):
    """A copy of a set, as the working folder. To this version, it is the work of an earlier one."""
    copy = shutil.copytree(request.param, tmp_path / "samples")
    for path in [*copy.rglob("sweep.json"), copy / "calibration" / "calibration.json"]:
        text = path.read_text(encoding="utf-8")
        for before in ('"llmabm": "', "of llmabm "):
            text = text.replace(f'{before}{llmabm.__version__}"', f'{before}0.0.0"')
        path.write_text(text, encoding="utf-8")
    monkeypatch.chdir(copy)
    monkeypatch.setattr(sys, "path", [*sys.path])  # loading a scenario adds its folder
    return copy


@pytest.fixture
def own_home(samples, monkeypatch):
    """The set's LLMABM_HOME, as on the computer that made it."""
    for path in samples.glob("home/runs/*.json"):
        path.write_text(path.read_text(encoding="utf-8").replace(ELSEWHERE, samples.as_posix()), "utf-8")
    monkeypatch.setenv("LLMABM_HOME", str(samples / "home"))
    return samples / "home"
