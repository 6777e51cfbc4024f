import multiprocessing

import mesa
import numpy as np
import pandas as pd
import pytest
from scripted import scripted

import llmabm
from llmabm.runs.scenarios import find_scenario


@pytest.fixture(autouse=True)
def start_method():
    before = multiprocessing.get_start_method(allow_none=True)
    yield
    multiprocessing.set_start_method(before, force=True)  # batch_run changes it for the whole process


@pytest.mark.parametrize("scenario", ["lockdown", "burglary", "own"])
def test_batch_run_gives_the_rows_of_a_sweep(scenario, poll, tmp_path, no_report):
    fixed = {"lockdown": {"agents": 9}, "burglary": {"agents": 9, "burglars": 2, "boldness": 0.5}, "own": {}}
    model_class, fixed = find_scenario(poll if scenario == "own" else scenario), fixed[scenario]
    fixed["llm"] = scripted()
    rows = mesa.batch_run(
        model_class,
        fixed,
        rng=np.arange(1, 3),
        max_steps=2 * model_class.steps_per_day,
        data_collection_period=1,
        display_progress=False,
    )
    results = llmabm.sweep(model_class, seeds=2, days=2, out=tmp_path / "sweep", **fixed).results
    columns = [name for name in results if name != "day" or scenario != "own"]
    assert pd.DataFrame(rows).rename(columns={"rng": "seed"})[columns].equals(results[columns])
