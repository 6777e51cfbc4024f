"""Burglars in a town whose residents live through a lockdown."""

from .agents import Burglar, RuleBurglar
from .model import Burglary

__all__ = ["Burglar", "Burglary", "RuleBurglar"]
