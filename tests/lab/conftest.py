import pytest


@pytest.fixture
def quick_sweeps(monkeypatch):
    """Leave out the slow parts of a study's sweeps, which have tests of their own."""
    monkeypatch.setattr("llmabm.runs.sweeps.plan.own_mark", str)  # it parses every bundled scenario
    monkeypatch.setattr("llmabm.runs.sweeps.report.write_report", lambda *arguments: None)
