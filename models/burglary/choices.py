"""The choice model: how appraisals become choices, what a home is worth, and who interrupts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

import llmabm

#: Fitted to normal times by benchmarks/burglary_fit.py.
SHARPNESS = {"language model": 2.0, "rules": 3.0}
REWARD = {"size": 0.3}

_SUREST = 1e-6  # no appraisal counts as certain


class Interruption(BaseModel):
    """The chance that an attempt is interrupted by each of those who are about. These are assumptions."""

    model_config = ConfigDict(extra="forbid")

    occupant: float = Field(default=0.6, ge=0, le=1)
    sleeper: float = Field(default=0.3, ge=0, le=1)
    neighbours: float = Field(default=0.15, ge=0, le=1)
    police: float = Field(default=0.8, ge=0, le=1)

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> "Interruption":
        """Check what the user gave."""
        try:
            return cls.model_validate(given or {})
        except ValidationError as error:
            problem = error.errors()[0]
            raise llmabm.InputError(
                f"interruption.{problem['loc'][0]}: {problem['msg']}. It has: {', '.join(cls.model_fields)}."
            ) from None


def weight(appraisal: float, sharpness: float) -> float:
    """Return an option's weight in a logit choice: the odds of its appraisal to the power `sharpness`."""
    held = min(max(appraisal, _SUREST), 1 - _SUREST)
    return float((held / (1 - held)) ** sharpness)


def rewards(town: llmabm.Town, effects: Mapping[str, float]) -> list[float]:
    """Return what multiplies the odds of trying each place.

    An effect is in log-odds for each standard deviation, among homes, of "size" (the log of the floor area
    of a dwelling) or of a column of the town's places or areas. A missing value counts as the mean.
    """
    places, total = town.places, np.zeros(len(town.places))
    areas = town.areas.reset_index(drop=True).reindex(town.area_rows).reset_index(drop=True)
    columns = pd.concat([areas.select_dtypes("number"), places.select_dtypes("number")], axis=1)
    columns = columns.loc[:, ~columns.columns.duplicated(keep="last")]
    columns["size"] = np.log(places["area_m2"].clip(lower=1) / places["dwellings"].clip(lower=1))
    for name, effect in effects.items():
        if name not in columns:
            known = columns.columns.difference(["node", "edge", "x", "y"])
            raise llmabm.InputError(
                f"reward.{name} is not a numeric column. The numeric columns are: {', '.join(known)}."
            )
        values = columns[name].astype(float).where(places["dwellings"] > 0)
        total += effect * ((values - values.mean()) / values.std()).fillna(0).clip(-3, 3).to_numpy()
    return np.exp(total).tolist()
