"""The layout of the app: Mesa's controls, the map over the plots, and the other panels in tabs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import solara
from mesa.visualization.utils import update_counter

from ..errors import LLMABMError
from ..extend import Inbox
from .controls import Controls
from .live import Live
from .panels import CostPanel, Inspector, MapPanel, PlotsPanel, PolicyPanel, RequestsPanel
from .panels.status import Status
from .panels.views import FOLDER
from .parameters import Form
from .sources import Driven

_STYLE = (FOLDER / "page.css").read_text(encoding="utf-8")


@solara.component
def Page(
    source: Driven,
    title: str,
    form: Form,
    plots: Sequence[str],
    components: Sequence[Any],
    tiles: str | None,
    tiles_credit: str,
) -> None:
    """One tab's view of a source."""
    solara.use_memo(source.start, [source])
    with solara.Div(classes=["la-app"]):
        solara.Title(f"{title} · llmabm")
        solara.Style(_STYLE)
        if isinstance(source, Live):
            with solara.AppBar():
                solara.Button(
                    "Save run", icon_name="mdi-content-save-outline", text=True, on_click=source.save
                )
        Controls(source, title, form)
        with solara.Div(classes=["la-page"]):
            with solara.Div(classes=["la-centre"]):
                Status(source)
                MapPanel(source, tiles=tiles, tiles_credit=tiles_credit)
                PlotsPanel(source, plots=plots)
            Tabs(source, components)


@solara.component
def Tabs(source: Driven, components: Sequence[Any]) -> None:
    """The panels beside the map."""
    update_counter.get()
    current, choose = solara.use_state("Inspect")
    selected = source.selected.value
    solara.use_effect(lambda: choose("Inspect") if selected else None, [selected])
    pending = solara.use_memo(lambda: _pending(source), [source.inbox_stamp()])
    panels = {"Inspect": Inspector, "Requests": RequestsPanel, "Policy": PolicyPanel, "Cost": CostPanel}
    if source.frame and not source.frame.scene:
        del panels["Policy"]
    names = [*panels, *(["More"] if components and source.model else [])]
    with solara.Div(classes=["la-side"]):
        index = names.index(current) if current in names else 0
        with solara.v.Tabs(v_model=index, on_v_model=lambda i: choose(names[i or 0]), grow=True, height=40):
            for name in names:
                waiting = {"data-waiting": str(pending)} if name == "Requests" and pending else {}
                solara.v.Tab(children=[solara.v.Html(tag="span", attributes=waiting, children=[name])])
        # Hidden rather than removed, so that half-typed text outlives a look at another tab.
        for name, panel in panels.items():
            with solara.Div(classes=["la-tab"], style={} if name == current else {"display": "none"}).key(
                name
            ):
                panel(source)
        if current == "More":
            with solara.Div(classes=["la-tab", "la-more"]):
                for component in components:
                    (component[0] if isinstance(component, tuple) else component)(source.model)


def _pending(source: Driven) -> int:
    with suppress(LLMABMError):  # the panel says what is wrong
        return sum(r.status == "pending" for r in Inbox(source.folder).requests()) if source.folder else 0
    return 0
