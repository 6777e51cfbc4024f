"""The app of the lockdown scenario: `llmabm app lockdown`, or `solara run` this file."""

from typing import TYPE_CHECKING

import llmabm
from llmabm.viz import App

if TYPE_CHECKING:
    from .model import Lockdown


def lockdown(model: "Lockdown") -> list[llmabm.Shock]:
    """The scenario's own lockdown, to start at any time."""
    return [model.lockdown_from(0)]


app = App("lockdown", shocks=lockdown, plots=["at_home_by_hour", "visits_work", "visits_leisure"])
page = app.page()
