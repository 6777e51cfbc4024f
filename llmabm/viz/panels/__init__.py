"""The panels. Each takes the model, as any SolaraViz component does, and redraws when Mesa updates."""

from .cost import CostPanel
from .inspector import Inspector
from .map import MapPanel
from .plots import PlotsPanel
from .policy import PolicyPanel
from .requests import RequestsPanel

__all__ = ["CostPanel", "Inspector", "MapPanel", "PlotsPanel", "PolicyPanel", "RequestsPanel"]
