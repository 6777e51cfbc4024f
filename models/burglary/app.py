"""The app of the burglary scenario: `llmabm app burglary`, or `solara run` this file."""

from typing import TYPE_CHECKING

from llmabm.viz import App, Hotspots, Markers

if TYPE_CHECKING:
    from .model import Burglary


def burgled(model: "Burglary", days: int) -> list[int]:
    """Return the place of each burglary in the last so many days."""
    attempts = model.attempts
    hours_ago = 24 * (model.day - attempts["day"]) + model.hour - attempts["hour"]
    return list(attempts.loc[attempts["succeeded"] & (hours_ago < 24 * days), "place"])


app = App(
    "burglary",
    layers=[
        Hotspots("hotspots, last 14 days", lambda model: burgled(model, 14)),
        Markers("burglaries, last 7 days", lambda model: burgled(model, 7)),
    ],
    shocks=lambda model: [model.lockdown_from(0)],
    plots=["at_home_by_hour", "burglaries_home", "burglaries_commercial"],
)
page = app.page()
