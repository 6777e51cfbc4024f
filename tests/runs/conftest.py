import pytest

from llmabm.runs import report


@pytest.fixture
def no_plots(monkeypatch):
    """Plots take most of a small run's time."""
    monkeypatch.setattr(report, "_town_sections", lambda *args: ())
    monkeypatch.setattr(report, "_other_sections", lambda *args: ())
