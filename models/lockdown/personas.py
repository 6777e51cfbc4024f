"""Rich personas: a job, a household income and attitudes for each person of the population."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, Field

import llmabm

from .words import PersonaWords

if TYPE_CHECKING:
    from .model import Lockdown

ADULT = 16
TEMPLATE = "lockdown/persona"
_TAKEN = {"job", "age", "adults", "children", "income", "news", "needs", "day", "time"}

#: The facts that prompts/lockdown/persona.jinja is given.
type Persona = Mapping[str, str | int]
type _Share = Annotated[float, Field(gt=0, le=1e9)]


class Job(BaseModel):
    """One job within a role."""

    share: _Share = 1
    income: float = Field(ge=0, le=1e9)


class Attitude(BaseModel):
    """The share of people at each level of one attitude."""

    from_age: int = 0
    shares: dict[str, _Share] = Field(min_length=1)


class Assumptions(BaseModel):
    """The content of personas.toml."""

    format: Literal[1]
    income_spread: float = Field(ge=0, le=3)
    jobs: dict[str, Annotated[dict[str, Job], Field(min_length=1)]]
    attitudes: dict[str, Attitude] = {}


def draw_personas(model: "Lockdown", people: Sequence[llmabm.Person], source: str | Path) -> list[Persona]:
    """Return each person's persona. `source` is "rich", or a file like personas.toml."""
    path = Path(__file__).with_name("personas.toml") if source == "rich" else Path(source).expanduser()
    if not path.is_file():
        raise llmabm.InputError(f"personas must be plain, rich or a TOML file, and there is no file {path}.")
    assumed = llmabm.read_settings(path, Assumptions)
    words = llmabm.read_settings(model.prompts.find("lockdown/personas.toml"), PersonaWords)
    for role in sorted({person.role for person in people} - assumed.jobs.keys()):
        raise llmabm.InputError(
            f"{path} has no jobs for the role {role!r}. Add them to a copy, and pass it as personas."
        )
    _check_attitudes(model, assumed, words, path)

    stream = random.Random(f"{model.seed}/personas")  # its own, so that personas change no other draw
    own: list[dict[str, str | int]] = []
    incomes: dict[int, float] = {}
    for person in people:
        jobs = assumed.jobs[person.role]
        (job,) = stream.choices(list(jobs), [each.share for each in jobs.values()])
        income = jobs[job].income * stream.lognormvariate(0, assumed.income_spread)
        incomes[person.household] = incomes.get(person.household, 0) + income
        own.append({"job": words.jobs.get(job) or model.words.role(job), "age": person.age})
        own[-1] |= dict.fromkeys(words.attitudes, "")
        for name, attitude in assumed.attitudes.items():
            (level,) = stream.choices(list(attitude.shares), list(attitude.shares.values()))
            if person.age >= attitude.from_age:
                own[-1][name] = words.attitudes[name][level]
    members = Counter((person.household, person.age >= ADULT) for person in people)
    for person, facts in zip(people, own, strict=True):
        number = person.household
        facts.update(adults=members[number, True], children=members[number, False])
        facts["income"] = round(incomes[number])
    return list(own)


def _check_attitudes(model: "Lockdown", assumed: Assumptions, words: PersonaWords, path: Path) -> None:
    """Refuse an attitude that would never reach the language model."""
    for name in sorted(words.attitudes.keys() & _TAKEN):
        raise llmabm.InputError(f"An attitude cannot be called {name!r}, which is another fact's name.")
    marked = {name: f"<{name}>" for name in words.attitudes}
    example = {"job": "", "age": 40, "adults": 1, "children": 0, "income": 1}
    text = model.prompts.render(TEMPLATE, example | marked).user
    for name, attitude in assumed.attitudes.items():
        for level in sorted(attitude.shares.keys() - words.attitudes.get(name, {}).keys()):
            raise llmabm.InputError(
                f"{path}: the attitude {name}.{level} has no words. Add them to lockdown/personas.toml in "
                "a prompts folder of your own."
            )
        if marked[name] not in text:
            raise llmabm.InputError(
                f"{path}: the attitude {name} is never told. Add {{{{ {name} }}}} to {TEMPLATE}.jinja in "
                "a prompts folder of your own."
            )
