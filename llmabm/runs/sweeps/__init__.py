"""Many runs of one scenario, over parameters and seeds, on one machine or a cluster."""

from .driver import Sweep, sweep

__all__ = ["Sweep", "sweep"]
