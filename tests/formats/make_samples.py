"""Write a sample of every stored format into tests/formats/vN. See docs/reference/files.md.

Usage: python tests/formats/make_samples.py N [--overwrite]

The files in written/ are the kind that users type. They are taken over from the latest set.
"""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pyarrow.parquet as pq
from shapely import box

HERE = Path(__file__).resolve().parent
sys.path[0] = str(HERE.parent)
sys.dont_write_bytecode = True  # or loading the sample scenario would add to the set

from adapters import write_adapter, write_random_lora  # noqa: E402
from formats import sampled  # noqa: E402
from formats.sampled import CAMP, ELSEWHERE, SETS, SMALL_MODEL, made_up  # noqa: E402
from formats.surface import surface  # noqa: E402
from raters import made_up_ratings  # noqa: E402
from world.sample_maps import BUILDINGS, STREETS, osm  # noqa: E402

import llmabm  # noqa: E402
from llmabm.engine.departures import find_curve, write_curve  # noqa: E402
from llmabm.io.files import cache_home  # noqa: E402
from llmabm.lab import juries  # noqa: E402
from llmabm.world.habits import DEFAULT_HABITS  # noqa: E402


def make_town():
    houses = [(box(x, 205, x + 10, 215), {"building": "house"}) for x in range(10, 190, 20)]
    source = osm(Path("../village.osm"), [*STREETS, *BUILDINGS, *houses])
    llmabm.import_town(source, "town", name="Village", notice="A made-up village.")


def make_runs():
    with llmabm.Session(CAMP, llm=made_up(), days=4, out="runs/finished") as session:
        session.step_to(2)
        session.loop.inbox.approve("get-a-heater")
        session.loop.inbox.reject(session.loop.hear("fly a kite").id, "There is no wind.")
        session.run(progress=False)
    keep_memory_of_runs()

    files = {"policy": "timeline", "shares": "shares", "personas": "personas", "features": "feature"}
    files = {name: f"written/{stem}.toml" for name, stem in files.items()} | {"prompts": "written/prompts"}
    files["behaviour"] = "hourly"
    village = {"town": "./town", "review": "off"}
    with llmabm.Session(
        "lockdown", llm=made_up(), agents=6, days=2, out="../live", **village, **files
    ) as live:
        live.add_shock(llmabm.Shock("strike", "Teachers are on strike.", 0, closes=("school",)))
        live.step_to(26)
        live.end_shock("strike")
        live.step_to(34)
        shutil.copytree(live.folder, "runs/interrupted")  # as a kill would leave it
    with Path("runs/interrupted/journal.jsonl").open("ab") as journal:
        journal.write(b'{"kind":"step","step":34,"age')

    for out, scenario, llm, parameters in [
        ("burglary", "burglary", made_up(), {"agents": 10, "burglars": 3, "boldness": 1.0, **village}),
        ("habits", "lockdown", made_up(), {"agents": 30, "lockdown_day": 0, **village}),
        ("neighbourhood", "neighbourhood", made_up(), {"agents": 2, "party_day": 0, **village}),
        ("rules", "burglary", "rules", {"agents": 10, "burglars": 3, "boldness": 1.0}),  # in the bundled town
    ]:
        llmabm.run(scenario, llm=llm, days=1, out=f"runs/{out}", progress=False, **parameters)


def make_interviews():
    from llmabm.viz.interviews import write_interviews

    said = {"question": "Are you cold?", "answer": "I am.", "name": None, "cut": False, "memories": []}
    write_interviews(({"agent": 1, "step": 2, "when": "Step 2", **said},), Path("app"))


def keep_memory_of_runs():
    shutil.copytree(cache_home() / "runs", "home/runs")


def make_what_needs_weights():
    with llmabm.LLM(SMALL_MODEL, cache="answers.sqlite") as llm:
        sampled.run_real(llm, "runs/real")
        sha256 = llm.identity()["sha256"]
        embeddings = llmabm.perception.place_embeddings("./town")
        embeddings.save("embeddings.parquet")
        write_adapter(Path("adapter.safetensors"), embeddings, sha256)
        sampled.weigh_place(llm)
    write_random_lora(Path("lora.gguf"), SMALL_MODEL, sha256)
    with llmabm.LLM("lora.gguf", cache="answers.sqlite") as llm:
        sampled.weigh_plain(llm)
    (record,) = cache_home().glob(f"models/{SMALL_MODEL.replace('/', '--')}--default/source.json")
    (folder := Path("home/models", record.parent.name)).mkdir(parents=True)
    shutil.copyfile(record, folder / record.name)


def make_studies():
    for make in (
        "sweep",
        "calibration",
        "robustness",
        "leakage",
        "validation",
        "survey",
        "experiment",
        "shocks",
    ):
        getattr(sampled, make)(made_up())
    llmabm.compare("runs/finished", "runs/finished", out="comparison")


def make_juries():
    model = juries.fit(made_up_ratings(texts=24, annotators=14, each=12), progress=False)
    model.save("jury-model")
    verdicts = model.judge_all(sampled.TEXTS, juries.read_jury("written/jury.toml"), progress=False)
    juries.save_verdicts(verdicts, "verdicts")


def tidy(made):
    """Drop what nothing reads back, and refuse a set that tells of this computer."""
    for path in [*made.rglob("report.html"), *made.rglob("*.lock")]:
        path.unlink()
    for path in made.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(bytes(made), ELSEWHERE.encode()))
    for path in sorted(made.rglob("*"), reverse=True):
        if path.is_dir():
            if not any(path.iterdir()):  # git keeps no empty folder
                path.rmdir()
            continue
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content += repr(pq.read_table(path).to_pydict()).encode()
        for folder in (made.parent, HERE.parents[1], Path.home()):
            if bytes(folder) + b"/" in content:
                sys.exit(f"{path.relative_to(made)} holds the path {folder}.")


def main():
    parser = argparse.ArgumentParser(description="Write a sample of every stored format.")
    parser.add_argument("number", type=int, help="of the set")
    parser.add_argument("--overwrite", action="store_true", help="replace a set that has not been released")
    arguments = parser.parse_args()
    target = HERE / f"v{arguments.number}"
    if target.exists() and not arguments.overwrite:
        parser.error(
            f"{target} exists. A released set must never change; replace any other with --overwrite."
        )

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        shutil.copytree((target if target.exists() else SETS[-1]) / "written", scratch / "set" / "written")
        (models := cache_home() / "models").mkdir(parents=True, exist_ok=True)
        (scratch / "home").mkdir()
        (scratch / "home" / "models").symlink_to(models)
        os.environ["LLMABM_HOME"] = str(scratch / "home")
        with chdir(scratch / "set"):
            for make in (make_town, make_runs, make_what_needs_weights, make_studies, make_juries):
                make()
            make_interviews()
            shutil.copy(DEFAULT_HABITS, "habits.toml")
            write_curve(find_curve(made_up().identity()), Path("curve.toml"))
        tidy(scratch / "set")
        (scratch / "set" / "surface.txt").write_text("\n".join(sorted(surface())) + "\n", encoding="utf-8")
        shutil.rmtree(target, ignore_errors=True)
        shutil.move(scratch / "set", target)
    files = [path for path in target.rglob("*") if path.is_file()]
    print(
        f"Wrote {len(files)} files, {sum(path.stat().st_size for path in files) / 1000:.0f} kB, to {target}."
    )


if __name__ == "__main__":
    main()
