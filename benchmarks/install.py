"""A cold `make install`, side by side with an earlier release's, and the speed of what each one builds.

    python benchmarks/install.py [COMMIT]

Both install at once with no cache, so that a noisy machine slows them alike. All times are processor time.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from llmabm.llm.weights import find_weights

ROOT = Path(__file__).resolve().parents[1]
TURNS = 5
# What pip adds where PYTHONDONTWRITEBYTECODE is set.
COMPILE = "import compileall; compileall.compile_dir('.venv/lib', quiet=2)"
RATE = """
import sys, time
from llama_cpp import Llama
llama = Llama(sys.argv[1], n_threads=1, n_threads_batch=1, flash_attn=True, verbose=False)
llama.eval([1000, 1001])
llama.reset()
started = time.process_time()
llama.eval(range(1000, 1256))
print(256 / (time.process_time() - started))
"""


def seconds(command: list[str], folder: Path) -> float:
    """Run a command with nothing cached, and return the processor time of all its processes."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MAKE"))
    }
    with (folder / "log.txt").open("ab") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment | {"PIP_NO_CACHE_DIR": "1"}, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit((folder / "log.txt").read_text()[-5000:])
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    """Print the three ratios."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="d1bce25")
    commit = parser.parse_args().commit
    model = find_weights("HuggingFaceTB/SmolLM2-135M-Instruct").path
    with tempfile.TemporaryDirectory() as scratch:
        sides = old, new = Path(scratch) / "then", Path(scratch) / "and now"
        old.mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, new / name)
        with ThreadPoolExecutor() as pool:
            then, now = pool.map(lambda side: seconds(["make", "install"], side), sides)
        print(f"make install: {now:.0f} s against {then:.0f} s: {now / then:.0%}", flush=True)
        now += seconds([".venv/bin/python", "-c", COMPILE], new)
        print(f"with every Python module compiled: {now:.0f} s: {now / then:.0%}", flush=True)
        turns = [
            [float(subprocess.check_output([side / ".venv/bin/python", "-c", RATE, model])) for side in sides]
            for _ in range(TURNS)
        ]
        then, now = map(median, zip(*turns, strict=True))
        print(f"tokens/s: {now:.0f} against {then:.0f}: {now / then:.0%}")


if __name__ == "__main__":
    main()
