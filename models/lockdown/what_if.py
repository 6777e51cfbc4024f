"""Put one made-up situation to the language model, in the scenario's own words."""

from types import SimpleNamespace
from typing import Any

import llmabm

from .agents import Resident
from .model import Lockdown


def what_if(
    model: Lockdown,
    role: str,
    *,
    hour: int = 9,
    weekend: bool = False,
    alone: bool = False,
    news: str = "",
    food: float = 5,
    loneliness: float = 0,
) -> llmabm.Distribution:
    """Return what such a resident would do. Every place counts as open, and the run is not changed.

    Example:
        >>> model = Lockdown()
        >>> what_if(model, "nurse", news=model.words.news)["work"]
    """
    if model.llm is None:
        raise llmabm.InputError("what_if needs a language model, and this model runs on rules.")
    day = SimpleNamespace(news=news, weekend=weekend, hour=hour, day=0, locked_down=False)
    day.words, day.rulebook = model.words, model.rulebook
    resident: Any = SimpleNamespace(
        model=day,
        role=role,
        persona=None,
        age={"child": 10, "student": 19, "retired": 70}.get(role, 40),
        employed=role not in ("child", "student", "retired", "unemployed"),
        at_home=True,
        deciding_for=hour,
        household=SimpleNamespace(size=1 if alone else 3, state={"food": food}),
        state={"loneliness": loneliness},
        place_state={},
        prompt=lambda template, **facts: model.prompts.render(template, facts),
    )
    options = {action.name: action.says for action in model.rulebook.offered(resident)}
    return model.llm.weigh(Resident.situation(resident), options)
