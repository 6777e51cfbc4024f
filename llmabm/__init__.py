"""Agent-based models whose agents decide with a local language model."""

from pathlib import Path

__version__ = "0.1.0"

# In a clone, models/ lies beside this package; a wheel holds it inside.
if not (Path(__file__).parent / "models").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
