"""The response curve: from the model's answers and the places that are shut, to changes in trips."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from scipy.special import expit, softmax

from ...errors import InputError, StorageError, check_format, explain
from ...world.habits import ACTIVITIES
from ...world.habits.names import Floats
from .questions import Signals

FORMAT = 1
#: Nobody makes more than this many trips for each that they planned.
MOST_RATIO = 2

_IS_WORK, _IS_GROCERY = (np.array(ACTIVITIES) == name for name in ("work", "grocery"))
_IS_DUTY, _IS_TRADE = (np.isin(ACTIVITIES, names) for names in (["work", "school"], ["shop", "leisure"]))
#: An answer about one activity or one kind of person wanders by about this much whatever the text.
_NOISE = 3.0
#: The same for a wish, which any sentence about oneself moves further.
_WISH_NOISE = 4.0
#: The intercepts hold at this shift, which is about midway between a calm day and the worst.
_MIDWAY = 4.0

type _Shift = Annotated[float, Field(ge=-20, le=20)]
type _Weight = Annotated[float, Field(ge=0, le=20)]
type _Share = Annotated[float, Field(ge=0, le=1)]


class Parameters(BaseModel, frozen=True, extra="forbid"):
    """The curve's parameters, in log-odds unless they are shares. The defaults are the uncalibrated curve.

    Attributes:
        disruption_from: The disruption at which people begin to respond at all.
        severity: The weight of that signal in dropping a trip, and `access` likewise.
        least: The share of trips that any disruption costs.
        work: The intercept for dropping work, `grocery` for groceries, and `other` for all the rest.
        work_when_shut: Is added to `work` when shops and leisure are both shut, and half of it for one.
        day_off: The share of workers who stay away once that signal has passed `day_off_from`.
        home_working: Likewise, of those whose job can be done from home.
        stocking_up: Likewise, the share by which trips for groceries rise.
        replaced: The share of the outings that are shut for which another is tried.
    """

    disruption_from: _Weight = 2.5
    severity: _Weight = 0.5
    access: _Weight = 0.5
    least: _Share = 0.1
    work: _Shift = -0.5
    grocery: _Shift = -1
    other: _Shift = 0
    work_when_shut: _Weight = 0.5
    day_off: _Share = 0.6
    day_off_from: _Weight = 5.5
    home_working: _Share = 0.5
    home_working_from: _Weight = 3
    stocking_up: _Share = 0.3
    stocking_up_from: _Shift = 1
    replaced: _Share = 0.2

    @classmethod
    def bounds(cls) -> tuple[list[float], list[float]]:
        """Return the least and the greatest value of each."""
        schema = cls.model_json_schema()
        fields = [schema["$defs"][each["$ref"].rpartition("/")[2]] for each in schema["properties"].values()]
        return [each["minimum"] for each in fields], [each["maximum"] for each in fields]


class Curve(BaseModel, frozen=True, extra="forbid"):
    """A response curve, which holds for one language model and one wording of the questions.

    Attributes:
        model: The name of the language model, and `fingerprint` that of its weights.
        questions: A hash of the questions that it was fitted to.
        command: What made it.
        cases: How many shocks it was fitted to. With none it is uncalibrated.
        held_out_error: The mean absolute error in points, on shocks that were left out of the fit.
    """

    format: Literal[1]
    model: str
    fingerprint: str
    questions: str = ""
    command: str = ""
    cases: int = 0
    held_out_error: FiniteFloat | None = None
    parameters: Parameters

    def suits(self, identity: Mapping[str, str]) -> bool:
        """Tell whether it is for the model with an `LLM.identity`, by its weights or its name on the hub."""
        # Converting a model from the hub need not give the same bytes in every release of the converter.
        is_on_hub = self.model.count("/") == 1 and not self.model.endswith(".gguf")
        name = identity["name"].partition("@")[0]  # naming the commit must not lose the curve
        return self.fingerprint == identity["fingerprint"] or (is_on_hub and self.model == name)

    def checked_for(self, identity: Mapping[str, str]) -> Self:
        """Return it, or refuse it if it is another model's."""
        if not self.suits(identity):
            raise InputError(
                f"The response curve was fitted for {self.model}, and does not hold for {identity['name']}. "
                "Fit one for that model with `llmabm shocks --fit --llm MODEL`."
            )
        return self

    def describe(self, questions: str) -> str:
        """Say where the size of a response comes from, given the `Questionnaire.id` in force."""
        if not self.cases:
            return (
                f"The response to news is uncalibrated, because no curve has been fitted for {self.model}. "
                "Its size means little. Fit one with `llmabm shocks --fit --llm MODEL`."
            )
        said = f"The size of the response to news comes from a curve fitted to {self.cases} real shocks."
        if questions != self.questions:
            return (
                f"{said} It was fitted with another wording of the questions, so its error here is not known."
            )
        if self.held_out_error is None:
            return said
        return f"{said} On those left out of the fit, its mean error was {self.held_out_error:.0f} points."

    def to_dict(self) -> dict[str, Any]:
        """Return it as plain data, for JSON or TOML."""
        return self.model_dump(exclude_none=True)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_dict`."""
        check_format(data.get("format"), FORMAT, "The response curve", error=StorageError)
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InputError(f"The response curve is not valid: {explain(error)}.") from None


def respond(p: Parameters, signals: Signals, leaning: float = 0) -> tuple[Floats, Floats]:
    """Return the `ratio` and the `replacement` of a `Response`. `leaning` adds to the odds of dropping."""
    # The last two axes of every term are the kind of person and the activity.
    disruption, severity, access, day_off, home_working, stocking_up = np.moveaxis(signals.news, -1, 0)[
        ..., None, None
    ]
    shut = signals.closed[..., _IS_TRADE].mean(axis=-1)[..., None, None]
    responds = np.maximum(_passes(disruption, p.disruption_from), shut > 0)
    dropping = (
        np.select([_IS_WORK, _IS_GROCERY], [p.work + p.work_when_shut * shut, p.grocery], p.other)
        + p.severity * (severity - _MIDWAY)
        + p.access * (access - _MIDWAY)
        + _beyond_noise(signals.activity)[..., None, :]
        + (_beyond_noise(signals.person)[..., None] + leaning)
    )
    kept = 1 - responds * (p.least + (1 - p.least) * expit(dropping))
    off = responds * p.day_off * _passes(day_off, p.day_off_from)
    at_home = (
        responds * p.home_working * expit(home_working - p.home_working_from) * signals.remote[..., None]
    )
    more = responds * p.stocking_up * _passes(stocking_up, p.stocking_up_from) * kept
    ratio = kept * (1 - off * _IS_DUTY) * (1 - at_home * _IS_WORK) * (1 + more * _IS_GROCERY)

    # Someone who stays in because of the day as a whole goes nowhere else. So an outing is replaced only if
    # it is shut or singled out, if the day would have let it go ahead, and by one that would have been kept.
    lost = np.maximum(signals.closed, -np.expm1(-np.maximum(_beyond_noise(signals.activity), 0))) * ~_IS_DUTY
    able = kept.mean(axis=-2)
    lost = lost * np.median(able, axis=-1, keepdims=True)
    instead = softmax(signals.instead / _NOISE, axis=-1) * able * ~signals.closed
    return ratio, p.replaced * lost[..., None] * instead[..., None, :] * ~np.eye(len(ACTIVITIES), dtype=bool)


def respond_to_sentence(stay: Floats, wishes: Floats) -> Floats:
    """Return the ratio for each activity, from the shifts that a sentence made. No data has fitted this."""
    more = np.tanh(np.maximum(wishes - _WISH_NOISE, 0) / _WISH_NOISE) * (MOST_RATIO - 1)
    return np.asarray(np.exp(-np.maximum(stay, 0)) * (1 + more))


def _passes(signal: Floats, threshold: float) -> Floats:
    return np.asarray(expit(2 * (signal - threshold)))


def _beyond_noise(shift: Floats) -> Floats:
    return np.asarray(shift - np.clip(shift, -_NOISE, _NOISE))
