"""The lockdown scenario, with burglars added."""

import copy
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import shapely

import llmabm

from ..lockdown import Lockdown
from . import report
from .agents import Burglar, RuleBurglar
from .choices import REWARD, SHARPNESS, Interruption, rewards, weight
from .pilot import find_boldness
from .sights import AWAKE, Sight, Sights
from .split import Split, split
from .streets import Streets, squares_of
from .words import Words

log = logging.getLogger("llmabm")

HIGH_RATE = 1000
DWELLINGS_PER_BURGLAR = {"habits": 25, "hourly": 100}  # the first have one chance a day, and the others four
#: The report runs a lockdown four more times only if it has at most this many days of one agent.
MOST_TO_RERUN = 3_000_000
MOST_BURGLARS = 100_000


class Attempt(NamedTuple):
    """A row of `Burglary.attempts`. `metres` is by street from `origin`, the burglar's home."""

    day: int
    hour: int
    burglar: int
    place: int
    kind: str
    succeeded: bool
    metres: float
    origin: int
    occupied: bool
    watched: bool


class _Unshared:
    """A copy of the model from the first locked-down morning, which other copies do not get."""

    model: "Burglary | None" = None
    failure = ""

    def __deepcopy__(self, memo: object) -> "_Unshared":
        return _Unshared()

    def keep(self, model: "Burglary") -> None:
        try:
            self.model = copy.deepcopy(model, {id(model.ledger): type(model.ledger)()})
        except Exception as error:  # not every subclass can be copied, and the run does not need it
            self.failure = f"The model cannot be copied ({type(error).__name__}: {error})."


class Burglary(Lockdown):
    """Burglars in a town whose residents supply occupancy and eyes on the street.

    Args:
        agents: How many residents. None, the default, fills every dwelling. Burglars are extra.
        burglars: How many, up to 100,000. The default is one for every 25 dwellings.
        rate: Home burglaries per 1,000 dwellings a year in normal times. A pilot run with no policy
            sets `boldness` to give it. The default is deliberately very high.
        boldness: Multiplies the odds of trying every target. Giving it skips the pilot.
        sharpness: How decidedly burglars follow their appraisals. 0 ignores them. The default is fitted.
        reward: How much "size", or a column of the town's places or areas, makes a home worth trying.
        interruption: The chance that an "occupant", a "sleeper", "neighbours" or "police" end an attempt.
        burglars_learn: False stops them learning which times and areas have gone well.
        burglars_hear_news: False leaves the news out of the decision to go out, so that a policy
            reaches burglary only through who is at home and about.
        observed: A police.uk street file, or a folder of them, for the report to compare with.
        crime_features: A file to use instead of burglary.toml.
        perception: How burglars perceive an area: as houses or flats ("text"), as a kind of neighbourhood
            ("described"), or as soft tokens ("embedded").
        embeddings: Place embeddings for the last two. By default they are computed from the map.
        adapter: For "embedded", the file that `llmabm train adapter` wrote.
        neighbourhoods: For "described", how many kinds.
        codebook: For "embedded", round each area's vector to one of so many, so that areas share answers.
        **kwargs: The parameters of the lockdown scenario.
    """

    facts: ClassVar[Mapping[str, str]] = {**Lockdown.facts, "burglar": "is_burglar"}
    resident_attributes: ClassVar[Mapping[str, bool | float]] = {"is_burglar": False}
    occasions = ("activity", "crime")
    other_options = (*Lockdown.other_options, "go_out", "stay_in", "easy", "difficult")
    options_apart = (*Lockdown.options_apart, "go_out", "stay_in", "easy", "difficult")

    def __init__(
        self,
        *,
        agents: int | None = None,
        burglars: int | None = None,
        rate: float = HIGH_RATE,
        boldness: float | None = None,
        sharpness: float | None = None,
        reward: Mapping[str, float] | None = None,
        interruption: Mapping[str, float] | None = None,
        burglars_learn: bool = True,
        burglars_hear_news: bool = True,
        observed: Path | None = None,
        crime_features: Path | None = None,
        perception: llmabm.perception.Mode = "text",
        embeddings: Path | None = None,
        adapter: Path | None = None,
        neighbourhoods: int = 8,
        codebook: int | None = None,
        **kwargs: Any,
    ) -> None:
        for name, value in (("burglars", burglars), ("rate", rate), ("boldness", boldness)):
            if value is not None and not 0 < value < math.inf:
                raise llmabm.InputError(f"{name} must be above 0, not {value!r}.")
        if burglars is not None and burglars > MOST_BURGLARS:
            raise llmabm.InputError(f"burglars is {burglars:,}, and the limit is {MOST_BURGLARS:,}.")
        if sharpness is not None and not 0 <= sharpness <= 20:
            raise llmabm.InputError(f"sharpness must be from 0 to 20, not {sharpness!r}.")
        super().__init__(agents=agents, **kwargs)
        if not self.daily_habits and (sharpness is not None or reward or interruption):
            raise llmabm.InputError('sharpness, reward and interruption need behaviour="habits".')
        self.sharpness = (
            SHARPNESS["language model" if self.llm else "rules"] if sharpness is None else sharpness
        )
        self.interruption, self.burglars_learn = Interruption.of(interruption), burglars_learn
        self.rewards = rewards(self.town, REWARD | dict(reward or {}))
        if self.llm is None and perception in ("described", "embedded"):
            log.warning("perception has no effect on rules.")
            perception, embeddings, adapter, codebook = "text", None, None, None
        self.perception = llmabm.perception.Perception(
            self,
            perception,
            embeddings=embeddings,
            adapter=adapter,
            neighbourhoods=neighbourhoods,
            codebook=codebook,
        )
        self.rate, self.boldness, self.calibrated = rate, boldness, boldness is None
        self.burglars_hear_news = burglars_hear_news
        self.observed = llmabm.read_burglaries(observed, self.town) if observed else None
        self.crime_words = llmabm.read_settings(self.prompts.find("burglary/words.toml"), Words)
        self.verdicts = self.crime_words.verdict.model_dump()
        self.dwellings: list[int] = []
        self.square_of: list[int] = []
        self._read_new_places()
        self.square_of_edge = squares_of(shapely.get_coordinates(self.town.street_table.centroid))
        self.sights = Sights(self)
        self.burglars = self._add_burglars(
            burglars or max(1, round(sum(self.dwellings) / DWELLINGS_PER_BURGLAR[self.behaviour]))
        )
        self.add_feature(crime_features or Path(__file__).with_name("burglary.toml"))
        if self.llm is None and "need" not in self.burglars[0].state:
            raise llmabm.InputError(
                "The rule-based burglar needs an agent variable `need` in crime_features."
            )
        self.settled_parameters["burglars"] = len(self.burglars)
        self.settled_parameters |= {"sharpness": self.sharpness} if self.daily_habits else {}
        self.temptation, self.keeps_start = 0.0, True
        #: For a pilot: the odds of trying each target of each search, and the chance of getting away with it.
        self.searches_seen: list[list[tuple[float, float]]] | None = None
        self._hours: list[int] = []
        self._start = _Unshared()
        self._attempts: list[Attempt] = []
        self._undisturbed = 0.0  # the expected number of them that nobody interrupted
        self._streets: dict[tuple[str, ...], Streets] = {}

    @property
    def attempts(self) -> pd.DataFrame:
        """A row for each attempt so far. `place` and `origin` are rows of `town.places`."""
        return pd.DataFrame(self._attempts, columns=Attempt._fields).astype({"succeeded": bool})

    def step(self) -> None:
        """Run the pilot before the first hour, unless `boldness` was given."""
        if self.boldness is None:
            self.boldness = find_boldness(self, self.rate / 1000 / 365 * sum(self.dwellings))
        day, hour = divmod(len(self.at_home_by_hour), 24)
        if self.keeps_start and self.daily_habits and hour == 0 and self.timeline.locked_down(day, 0):
            self.keeps_start = False
            self._start.keep(self)
        super().step()

    def step_agents(self) -> None:
        """Residents move first. Then each burglar whose hour has come decides whether to offend.

        With habits that is once a day, wherever they are, so that being at home gives no more chances. Under
        the hourly behaviour it is once in each quarter of the day, if they are at home.
        """
        self._read_new_places()
        super().step_agents()
        for burglar, origin, place in self.daily_habits.trips_of(self.burglars) if self.daily_habits else ():
            burglar.learn_route(origin if burglar.place == place else place)
        if self.daily_habits:
            if self.hour == 0:
                self._hours = [burglar.choose_hour() for burglar in self.burglars]
            due = [each for each, hour in zip(self.burglars, self._hours, strict=False) if hour == self.hour]
            self.step_together(due, "offend")
            return
        quarter, hour = divmod(self.hour, 6)
        hours = np.random.default_rng([self.seed, self.day, 1 + quarter]).integers(6, size=len(self.burglars))
        due = [burglar for burglar, at in zip(self.burglars, hours, strict=True) if at == hour]
        self.step_together([burglar for burglar in due if burglar.at_home], "offend")

    def make_burglar(self, person: llmabm.Person) -> Burglar:
        """Make the agent for one burglar."""
        return Burglar(self, person) if self.llm else RuleBurglar(self, person)

    def streets(self, action: llmabm.Action) -> Streets:
        """Return the areas and streets that hold an action's targets."""
        if action.to not in self._streets:
            self._streets[action.to] = Streets(self.town, self.destinations.matching(action.to))
        return self._streets[action.to]

    def called(self, place: int | str) -> str:
        """Return the word for a target in a prompt. It is never text from the map."""
        place = self.town.row_of(place)
        return self.crime_words.home if self.dwellings[place] else str(self.town.places["kind"].iat[place])

    def weighed(self, appraisal: float, place: int) -> float:
        """Return the odds of trying a target before `boldness`, or with no habits just the appraisal."""
        if not self.daily_habits:
            return appraisal
        return weight(appraisal, self.sharpness) * (self.rewards[place] if place < len(self.rewards) else 1)

    def chance_of_interruption(self, sight: Sight) -> float:
        """Return the chance that someone who is about ends an attempt."""
        by, inside = self.interruption, "occupant" if self.hour in AWAKE else "sleeper"
        chances = (
            getattr(by, inside) * sight.occupied,
            by.neighbours * sight.neighbours,
            by.police * sight.police,
        )
        return 1 - math.prod(1 - each for each in chances) if self.daily_habits else 0.0

    def chance_of_success(self, sight: Sight) -> float:
        """Estimate it from the attempts that nobody interrupted. Until there are many, 3 in 4 work."""
        worked = sum(each.succeeded for each in self._attempts)
        return (1 - self.chance_of_interruption(sight)) * (worked + 15) / (self._undisturbed + 20)

    def lockdown_split(self) -> Split | None:
        """Run the locked-down days four more times, to split their effect. There must be a whole such day."""
        start = self._start.model
        return split(start, self) if start and any(row["lockdown"] == 1 for row in self.daily) else None

    def tempted(self, appraisal: float, draw: float) -> bool:
        """Tell whether a burglar tries a target, and add the chance of that to `temptation`."""
        assert self.boldness is not None
        odds = self.boldness * appraisal
        self.temptation += (chance := odds / (1 + odds) if self.daily_habits else min(1.0, odds))
        return draw < chance

    def note_attempt(self, burglar: Burglar, place: int | str, sight: Sight, succeeded: bool) -> None:
        """Add an attempt to the totals."""
        place = self.town.row_of(place)
        kind, metres = self.town.places["kind"].iat[place], self.space.metres(burglar.home, place)
        who = (self.day, self.hour, burglar.unique_id)
        self._attempts.append(
            Attempt(*who, place, kind, succeeded, metres, burglar.home, sight.occupied, sight.watched)
        )
        self.count_at(place, "burglaries_home" if kind == "home" else "burglaries_commercial", int(succeeded))
        self._undisturbed += 1 - self.chance_of_interruption(sight)
        words = self.crime_words
        if burglar.inner:
            burglar.inner.memory.observe(
                words.broke_in if succeeded else words.failed_to_break_in, kind="action"
            )
        if succeeded and self.minds:
            self.minds.notice_at_home(place, words.burgled, words.burgled_news, words.burgled_gist)

    def summarise_day(self) -> dict[str, Any]:
        """Add the day's outings in search of a target, and its burglaries."""
        counts = {name: self.today[name] for name in ("searches", "burglaries_home", "burglaries_commercial")}
        return {name: value for name, value in super().summarise_day().items() if name not in counts} | counts

    def report_results(self) -> dict[str, Any]:
        """Return the calibrated parameter, and the rate that came of it outside lockdown."""
        normal = [day["burglaries_home"] for day in self.daily if not day["lockdown"]]
        rate = sum(normal) / len(normal) * 365 * 1000 / sum(self.dwellings) if normal else None
        return {
            "boldness": self.boldness,
            "rate_outside_lockdown": rate,
            "dwellings_borrowing": self.sights.borrowed,
        }

    def report_sections(self) -> list[llmabm.Section]:
        """Return the patterns of burglary."""
        daily = pd.DataFrame(self.daily)
        effect, timing, hotspots, occupancy, *patterns = report.sections(
            self.town, self.attempts, daily, observed=self.observed, seed=self.seed
        )
        details = [report.when.stages(self.attempts, daily), *patterns, *self.perception.report_sections()]
        return [
            effect,
            *self._causes(),
            timing,
            occupancy,
            hotspots,
            *(replace(each, folded=True) for each in details),
        ]

    def report_limits(self) -> list[str]:
        """Add what the burglary figures rest on."""
        if self.calibrated:
            rate = f"The overall rate is set, not predicted: {self.rate:,g} per 1,000 dwellings a year."
        else:
            rate = f"The overall rate is set, not predicted, by boldness={self.boldness:.3g}."
        if (reached := self.report_results()["rate_outside_lockdown"]) is not None:
            rate += f" Outside lockdown this run had {reached:,.0f}."
        if self.calibrated and self.rate >= 200:
            rate += " That is deliberately high, so that a short run shows patterns."
        if self.daily_habits:
            rate += (
                " The default sharpness was fitted to the shares of burglaries that happen in occupied "
                "homes and in the daytime."
            )
        limits = [
            rate,
            "Burglars are drawn at random from the adults. These results are not suitable for guiding "
            "policing.",
        ]
        if self.sights.borrowed >= 0.005:
            limits.append(
                f"{self.sights.borrowed:.0%} of dwellings have no simulated residents, and borrow occupancy "
                "from a similar household."
            )
        return [*limits, *self.perception.report_limits(), *super().report_limits()]

    def _causes(self) -> list[llmabm.Section]:
        days = sum(row["lockdown"] == 1 for row in self.daily)
        if self._start.failure or days * len(self.crowd or self.residents) > MOST_TO_RERUN:
            why = (
                self._start.failure
                or "That would take long in a run this large. Call `model.lockdown_split()`."
            )
            return [report.causes.effect(f"The lockdown was not run again to split its effect. {why}")]
        return [report.causes.effect(found)] if (found := self.lockdown_split()) else []

    def _read_new_places(self) -> None:
        """A feature can add places at any time."""
        if len(self.dwellings) < len(self.ids):
            places = self.town.places.iloc[len(self.dwellings) :]
            self.dwellings += places["dwellings"].tolist()
            self.square_of += squares_of(places[["x", "y"]].to_numpy()).tolist()

    def _add_burglars(self, count: int) -> list[Burglar]:
        """Give each burglar the home, job and friends of a random adult, and a household of their own."""
        residents = self.crowd or self.residents
        ages = self.crowd.people.age if self.crowd else np.array([each.age for each in residents])
        adults, burglars = np.flatnonzero((ages >= 16) & (ages < 65)).tolist() or range(len(ages)), []
        picks = self.rng.integers(len(adults), size=count)
        for household, pick in enumerate(picks, max(self.households) + 1):
            like = residents[adults[pick]]
            person = replace(like.person, household=household)
            burglar = self.make_burglar(person)
            burglar.friends = like.friends
            for place in (burglar.home, *burglar.friends, *([] if person.base is None else [person.base])):
                burglar.learn_route(place)
            burglars.append(burglar)
        self._listed += burglars
        return burglars
