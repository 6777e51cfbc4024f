"""Residents of a real town live through a lockdown."""

from .agents import Resident, RoutineResident
from .model import Lockdown
from .what_if import what_if

__all__ = ["Lockdown", "Resident", "RoutineResident", "what_if"]
