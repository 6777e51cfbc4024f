"""The command that reruns the benchmarks."""

import runpy
import shlex
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
RUN_ALL = runpy.run_path(str(FOLDER / "run_all.py"))
JOBS = """
[job.first]
page = "a.md"
commands = ['''$python -c "open('made', 'w').write('7')"''']

[job.second]
page = "a.md"
after = ["first"]
commands = ['''$python -c "import sys; print('got', open(sys.argv[1]).read())" $out/first/made''']

[job.broken]
page = "a.md"
commands = ["$python -c 'raise SystemExit(3)'", "$python -c 'print(1 + 1234)'"]

[job.needy]
page = "a.md"
after = ["broken"]
data = ["town.pbf"]
commands = []
"""


@pytest.fixture
def run_all(tmp_path, monkeypatch):
    def call(*names):
        (tmp_path / "jobs.toml").write_text(JOBS)
        options = ["--jobs", tmp_path / "jobs.toml", "--data", tmp_path, "--out", tmp_path / "my results"]
        monkeypatch.setattr(sys, "argv", ["run_all.py", *names, *map(str, options)])
        return RUN_ALL["main"]()

    return call


def test_a_job_first_runs_those_that_it_reads(run_all, tmp_path):
    assert run_all("second") == 0
    assert "got 7" in (tmp_path / "my results" / "second" / "log.txt").read_text()


def test_a_failure_stops_its_job_and_is_reported_with_what_others_lack(run_all, tmp_path, capsys):
    assert run_all() == 1
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert lines["second"].endswith("done") and lines["broken"].endswith("FAILED")
    assert "town.pbf" in lines["needy"] and "the job broken" in lines["needy"]
    assert "1235" not in (tmp_path / "my results" / "broken" / "log.txt").read_text()


def test_every_script_is_in_a_job_whose_page_exists():
    jobs, _ = RUN_ALL["read_jobs"](FOLDER / "jobs.toml")
    programs = {shlex.split(command)[0] for job in jobs.values() for command in job.commands}
    scripts = {path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.py")}
    imported = {"run_all.py", "tiling.py", "workload.py", "peers/mesa_llm_step.py"}
    imported |= {"draft_checks.py", "draft_runs.py"}
    assert {name for name in programs if name.endswith(".py")} == scripts - imported
    assert all((FOLDER.parent / "docs" / job.page).is_file() for job in jobs.values())
