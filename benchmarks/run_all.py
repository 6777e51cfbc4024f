"""Rerun the measurements behind the figures in the docs, one after another.

    python benchmarks/run_all.py [NAME ...] [--list] [--data DIR] [--out DIR]

jobs.toml has the commands. Each job works in an emptied folder of its own, and leaves what it printed in
log.txt there. A job that lacks something is skipped, and the summary says what to install.
"""

import argparse
import platform
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from string import Template

from llmabm.errors import suggest
from llmabm.llm.local import usable_cores

HERE = Path(__file__).resolve().parent
LOG = "log.txt"


@dataclass(frozen=True)
class Job:
    """One entry of jobs.toml, which says what the fields mean."""

    name: str
    page: str
    commands: list[str]
    after: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)

    def lacks(self, data: Path) -> list[str]:
        """Return what this machine would need for the job."""
        return [
            *(str(data / name) for name in self.data if not (data / name).exists()),
            *(f"{name} on the PATH" for name in self.programs if not shutil.which(name)),
            *(f"the module {name}" for name in self.modules if not find_spec(name)),
        ]


def read_jobs(path: Path) -> tuple[dict[str, Job], dict[str, str]]:
    """Return the jobs in order, and the names that their commands may use."""
    content = tomllib.loads(path.read_text(encoding="utf-8"))
    return {name: Job(name, **job) for name, job in content["job"].items()}, content.get("names", {})


def arguments_of(command: str, names: dict[str, str]) -> list[str]:
    """Split a command before filling it in, so that a path with spaces stays one argument."""
    program, *rest = (Template(word).substitute(names) for word in shlex.split(command))
    if program == "llmabm":
        return [sys.executable, "-m", "llmabm", *rest]
    if program.endswith(".py"):
        return [sys.executable, str(HERE / program), *rest]
    return [program, *rest]


def provenance() -> str:
    """Say which code runs on what."""
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=HERE, capture_output=True, text=True
    )
    info = Path("/proc/cpuinfo")
    named = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = named[0].partition(":")[2].strip() if named else platform.processor()
    return f"commit {commit.stdout.strip() or 'unknown'}; {processor}; cores: {usable_cores()}"


def run(job: Job, out: Path, names: dict[str, str]) -> bool:
    """Run a job's commands until one fails. Tell whether none did."""
    folder = out / job.name
    if (folder / LOG).exists():  # anything else was not made here, and mkdir refuses it
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    with (folder / LOG).open("a", encoding="utf-8") as log:
        print(provenance(), file=log)
        for command in job.commands:
            print(f"\n$ {command}", file=log, flush=True)
            started = time.perf_counter()
            status = subprocess.run(
                arguments_of(command, names), cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            ).returncode
            print(f"[status {status}, {time.perf_counter() - started:.0f} s]", file=log, flush=True)
            if status:
                return False
    (folder / "done").touch()
    return True


def main() -> int:
    """Run the jobs that are named, or all. Return 1 if any failed."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--list", action="store_true", help="only show each job, its page and what it lacks")
    parser.add_argument("--data", type=Path, default=HERE.parents[1] / "shared" / "data", help="real data")
    parser.add_argument("--out", type=Path, default=Path("runs", "benchmarks"))
    parser.add_argument("--jobs", type=Path, default=HERE / "jobs.toml")
    given = parser.parse_args()
    jobs, names = read_jobs(given.jobs)
    for name in set(given.names) - jobs.keys():
        parser.error(f"There is no job {name!r}. {suggest(name, jobs)}")
    out, data = given.out.resolve(), given.data.resolve()
    names |= {"here": str(HERE), "out": str(out), "data": str(data), "python": sys.executable}
    outcomes: dict[str, str] = {}

    def settle(job: Job) -> None:
        for name in job.after:
            if name not in outcomes and not (out / name / "done").exists():
                settle(jobs[name])
        missing = [f"the job {name}" for name in job.after if not (out / name / "done").exists()]
        if lacks := job.lacks(data) + missing:
            outcomes[job.name] = f"skipped: needs {', '.join(lacks)}"
        else:
            print(f"{job.name}: running, into {out / job.name / LOG}", file=sys.stderr, flush=True)
            outcomes[job.name] = "done" if run(job, out, names) else "FAILED"

    for job in (jobs[name] for name in given.names or jobs):
        if given.list:
            outcomes[job.name] = ", ".join(f"needs {each}" for each in job.lacks(data))
        elif job.name not in outcomes:
            settle(job)
    for name, outcome in outcomes.items():
        print(f"{name:24}{jobs[name].page:24}{outcome}")
    return int("FAILED" in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
