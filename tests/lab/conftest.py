import pytest


@pytest.fixture
def quick_sweeps(monkeypatch):
    """Leave out the reports of a study's sweeps, which are slow and have tests of their own."""
    monkeypatch.setattr("llmabm.runs.sweeps.report.write_report", lambda *arguments: None)
