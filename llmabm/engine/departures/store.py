"""Curves as files: the bundled ones, and those that `llmabm shocks --fit` keeps for the user."""

from collections.abc import Mapping
from pathlib import Path

import tomli_w

from ...errors import InputError
from ...io.files import cache_home, written_whole
from ...io.folder import PathLike
from ...io.settings import read_settings
from ...llm.questions import digest
from .curve import Curve, Parameters

BUNDLED = Path(__file__).with_name("curves")


def read_curve(path: PathLike) -> Curve:
    """Read a file that `llmabm shocks --fit` wrote."""
    curve = read_settings(Path(path).expanduser(), Curve)
    lacking = type(curve.parameters).model_fields.keys() - curve.parameters.model_fields_set
    if curve.cases and lacking:  # a default among fitted values would pass for fitted
        raise InputError(f"{path}: parameters.{min(lacking)} is missing. Copy the whole curve, or fit again.")
    return curve


def write_curve(curve: Curve, path: Path) -> None:
    """Write a curve as TOML."""
    with written_whole(path) as scratch:
        scratch.write_text(tomli_w.dumps(curve.to_dict()), encoding="utf-8")


def keep_curve(curve: Curve) -> None:
    """Make a curve the one that is found for its language model."""
    write_curve(curve, _own_path(curve.fingerprint))


def find_curve(identity: Mapping[str, str]) -> Curve:
    """Return the user's own curve for an `LLM.identity`, or the bundled one, or an uncalibrated one."""
    fingerprint = identity["fingerprint"]
    if (own := _own_path(fingerprint)).is_file():
        return read_curve(own).checked_for(identity)
    bundled = (c for c in map(read_curve, sorted(BUNDLED.glob("*.toml"))) if c.suits(identity))
    return next(
        bundled, Curve(format=1, model=identity["name"], fingerprint=fingerprint, parameters=Parameters())
    )


def _own_path(fingerprint: str) -> Path:
    return cache_home() / "curves" / f"{digest(fingerprint).hex()[:16]}.toml"
