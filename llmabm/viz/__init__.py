"""The browser app, and its panels, which are also components for Mesa's own SolaraViz."""

# ruff: noqa: E402

from ..errors import require

# mesa-geo brings a Solara of its own, which draws a blank page. Only the extra brings this.
require("solara_assets", "app", "The browser app")

import solara.server.settings
import solara.server.telemetry

from .app import App
from .layers import Hotspots, Markers
from .panels import CostPanel, Inspector, MapPanel, PlotsPanel, PolicyPanel, RequestsPanel

__all__ = [
    "App",
    "CostPanel",
    "Hotspots",
    "Inspector",
    "MapPanel",
    "Markers",
    "PlotsPanel",
    "PolicyPanel",
    "RequestsPanel",
]

solara.server.settings.theme.show_banner = False  # it would cover the inspector
# Solara reports its use to a third party by default. In a notebook it does not heed the setting.
solara.server.settings.telemetry.mixpanel_enable = False
solara.server.telemetry._jupyter_start_event_send = True
