"""The browser app, and its panels, which are also components for Mesa's own SolaraViz."""

from ..errors import InputError

try:
    import altair  # noqa: F401  mesa.visualization needs it
    import solara.server.settings
    import solara.server.telemetry
except ModuleNotFoundError as error:
    raise InputError(
        f'The browser app needs {error.name}. In your clone of llmabm, run: pip install ".[app]"'
    ) from None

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
