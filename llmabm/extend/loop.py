"""The loop itself: at the end of each day ask, detect, draft, try, and hand over for review."""

import logging
import os
from collections import Counter
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError

from ..errors import InputError, explain, suggest
from ..llm.embedder import DEFAULT_EMBEDDER, Embedder
from ..model import Model
from ..section import Section
from ..world.features import Feature
from ..world.text import read_text
from . import story
from .approvals import (
    DECISIONS,
    Extension,
    extensions_folder,
    parse_feature,
    read_approved,
    read_decisions,
    sha256_of,
)
from .ask import ask_one, choose_askers
from .author import write_feature
from .checks import check_loads
from .consult import Consultant
from .detect import Detector
from .draft import Drafter
from .inbox import Inbox
from .requests import Book, Kind, Request, Status, Wish, new_id, write_text
from .terminal import review_in_terminal
from .trial import Trials, cohort
from .vocabulary import Vocabulary

log = logging.getLogger("llmabm")

type Review = Literal["ask", "later", "auto", "off"]

_FIRST_STATUS: dict[Kind, Status] = {"possible": "closed", "noise": "closed", "code": "needs code"}


class Budget(BaseModel):
    """A model's `asking` parameter. It counts questions and not tokens, so the cache cannot change a run.

    Attributes:
        wishes: Agents asked about each want.
        wants: Wants heard under the same news.
        askers: Agents who must have made a request before it is drafted unasked.
        drafts: Requests drafted in a run.
        attempts: Drafts of one request before it is shown as failed.
    """

    model_config = ConfigDict(extra="forbid")

    wishes: NonNegativeInt = 8
    wants: NonNegativeInt = 4
    askers: PositiveInt = 2
    drafts: NonNegativeInt = 6
    attempts: PositiveInt = 3
    trial_agents: PositiveInt = 12
    trial_days: PositiveInt = 3
    embedder: str = DEFAULT_EMBEDDER


class ExtensionLoop:
    """Hears what a model's agents want. `llmabm.run` drives one; these are the steps, to do it by hand.

    Args:
        model: The running model, which is only ever read.
        folder: A run folder. All the loop's state is in its `requests/` and `extensions/`.
        review: "ask" pauses in the terminal, "later" queues, "auto" approves what passes, "off" is deaf.
        author_llm: A larger model that writes each feature whole, instead of answering scored questions.
        earlier: An extensions folder, whose approvals and rejections this run takes over.
    """

    def __init__(
        self,
        model: Model,
        folder: str | os.PathLike[str],
        review: str = "later",
        author_llm: str | None = None,
        earlier: str | os.PathLike[str] | None = None,
    ) -> None:
        if review not in (modes := get_args(Review.__value__)):
            raise InputError(f"review cannot be {review!r}. {suggest(str(review), modes)}")
        try:
            self.budget = Budget.model_validate(model.asking)
        except ValidationError as error:
            raise InputError(f"asking.{explain(error)}. It has: {', '.join(Budget.model_fields)}.") from None
        self.model, self.review, self.author_llm = model, review, author_llm
        self.inbox = Inbox(folder)
        self._embedder = Embedder(self.budget.embedder)
        self._refused: set[Extension] = set()
        if earlier is not None:
            self._take_over(earlier)

    @property
    def stats(self) -> dict[str, float]:
        """What the loop has cost in this run, trials included."""
        return {"questions": 0, "tokens_decoded": 0, "llm_seconds": 0.0} | self.inbox._read_book().stats

    def listen(self) -> None:
        """Call at the end of a day. It does nothing for a day that it has done, or if nobody is in want."""
        model, budget = self.model, self.budget
        if self.review == "off" or model.llm is None or not model.wants.lasting(model._day_of_step):
            return
        book = self.inbox._read_book()
        if book.days_done > model._day_of_step:
            return
        book.days_done = model._day_of_step + 1
        if askings := list(choose_askers(model, book.hearings, budget.wishes, budget.wants)):
            consultant = self._consultant(book)
            wishes = consultant.together(ask_one(consultant, asking) for asking in askings)
            for asking, request in zip(askings, self._file(book, consultant, wishes), strict=True):
                request.in_trouble = max(request.in_trouble, asking.hearing.in_trouble)
            waiting = {request.id for request in self.inbox._standing(book) if request.status == "waiting"}
            due = [r for r in book.requests if r.id in waiting and r.agents >= budget.askers]
            room = budget.drafts - sum(request.drafts > 0 for request in book.requests)
            self._draft(book, consultant, sorted(due, key=lambda request: -request.agents)[: max(0, room)])
            self._save(book, consultant)
        else:
            self.inbox._write_book(book)
        self._review({request.id for request in book.requests if request.drafted_day == model._day_of_step})

    def hear(self, words: str, *, draft: bool = True) -> Request:
        """Judge a wish of your own as if an agent had made it now, and draft and try it if it is new."""
        book = self.inbox._read_book()
        consultant = self._consultant(book)
        (request,) = self._file(
            book, consultant, [Wish(agent=None, day=self.model._day_of_step, words=words)]
        )
        self._save(book, consultant)
        request = self.inbox.get(request.id)
        return self.draft(request.id) if draft and request.status == "waiting" else request

    def draft(self, name: str) -> Request:
        """Draft and try a request now. A file that you have edited is tried, and left as it is."""
        request, book = self.inbox.get(name), self.inbox._read_book()
        if request.status in ("approved", "rejected", "closed"):
            raise InputError(f"The request {request.id} is {request.status}, so there is nothing to draft.")
        if request.status == "needs code" and self.inbox.draft(name) is None:
            raise InputError(f"{request.id} needs code. See `llmabm requests show RUN {request.id}`.")
        book.requests = [request if each.id == request.id else each for each in self.inbox._standing(book)]
        consultant = self._consultant(book)
        self._draft(book, consultant, [request])
        self._save(book, consultant)
        return self.inbox.get(request.id)

    def changes(self) -> list[Extension]:
        """Return what has been approved or rejected and is not yet so in the model. `install` each."""
        decisions = read_decisions(self.inbox.extensions).decisions
        if not decisions:
            return []
        installed = {record["name"]: record["sha256"] for record in self.model.extensions}
        changes = [
            Extension(n, None) for n, d in decisions.items() if d.status == "rejected" and installed.get(n)
        ]
        new = [
            e for e in self.inbox.approved() if installed.get(e.name) != e.sha256 and e not in self._refused
        ]
        features = {
            n: f for n, f in self.model.rulebook.extensions.items() if Extension(n, None) not in changes
        }
        for extension in new:
            try:
                self._check_fits(extension, features)
                changes.append(extension)
            except InputError as error:
                self._refused.add(extension)
                log.warning(
                    "The extension %s is approved, but this run cannot load it. %s", extension.name, error
                )
        return changes

    def section(self) -> Section | None:
        """Return the report's account of what was asked, drafted, approved and used."""
        return story.section(self.inbox, self.model)

    def summary(self) -> str:
        """Return what the agents asked for, and how to review it, for the terminal."""
        return story.summary(self.inbox)

    def _check_fits(self, extension: Extension, features: dict[str, Feature]) -> None:
        """Raise an InputError unless an extension could join `features`, and then add it to them."""
        assert extension.text is not None
        feature = parse_feature(extension.text, extension.name)
        check_loads(extension.name, feature, Vocabulary.of(self.model), features)
        for action in feature.action:
            if action.handler and action.handler not in self.model.handlers:
                raise InputError(f"It needs a model whose `handlers` list {action.handler!r}.")
        features[extension.name] = feature

    def _take_over(self, earlier: str | os.PathLike[str]) -> None:
        extensions, features = read_approved(earlier), self.model.rulebook.extensions
        for extension in extensions:
            try:
                self._check_fits(extension, features)
            except InputError as error:
                raise InputError(f"The extension {extension.name} does not fit this model. {error}") from None
        for extension in extensions:
            write_text(self.inbox.extensions / f"{extension.name}.toml", extension.text or "")
        decisions = read_decisions(extensions_folder(earlier))
        write_text(self.inbox.extensions / DECISIONS, decisions.model_dump_json(indent=1))
        self.inbox._write_book(Book(vocabulary=Vocabulary.of(self.model)))
        if self.model.llm is None and extensions:
            log.warning("Agents that follow rules do not take up new actions, unless their rules say so.")

    def _consultant(self, book: Book) -> Consultant:
        if self.model.llm is None:
            raise InputError("Wishes need a language model, and this model runs on rules.")
        book.vocabulary = Vocabulary.of(self.model)
        return Consultant(self.model, self.model.llm, self._embedder)

    def _file(self, book: Book, consultant: Consultant, wishes: list[Wish]) -> list[Request]:
        """Judge each wish, and add it to the request that means the same, or to a new one."""
        assert book.vocabulary is not None
        book.requests = self.inbox._standing(book)
        detector = Detector(consultant, book.vocabulary, self.model.rulebook.actions)
        topics = consultant.together(detector.judge(w.words, w.action, book.requests) for w in wishes)
        filed = []
        # The commonest wording goes first, so that it names the request.
        counts = Counter(topic.text for topic in topics)
        for index in sorted(range(len(wishes)), key=lambda i: (-counts[topics[i].text], len(topics[i].text))):
            topic = topics[index]
            if (request := detector.same_as(topic, book.requests)) is None:
                id_ = new_id(topic.text, {each.id for each in book.requests})
                request = Request(id=id_, status=_FIRST_STATUS.get(topic.kind, "waiting"), **dict(topic))
                book.requests.append(request)
            request.wishes.append(wishes[index])
            filed.append((index, request))
        return [request for _, request in sorted(filed, key=lambda pair: pair[0])]

    def _draft(self, book: Book, consultant: Consultant, requests: list[Request]) -> None:
        assert book.vocabulary is not None
        self.inbox._write_book(self.inbox._read_book().model_copy(update={"vocabulary": book.vocabulary}))
        trials = Trials(self.model, consultant.ledger, self.budget.trial_days)
        for request in requests:
            among = cohort(self.model, request.asked_by, self.budget.trial_agents)
            path = self.inbox._path(request.id)
            if path.exists() and sha256_of(text := read_text(path)) != request.draft_sha256:
                self._try(request, text, trials, among)  # the researcher's own words are never replaced
            else:
                for attempt in range(self.budget.attempts):
                    text = self._write(consultant, book, request, attempt)
                    request.drafts += 1
                    if not attempt or sha256_of(text) != request.draft_sha256:
                        request.draft_sha256 = sha256_of(text)
                        self._try(request, text, trials, among)
                    if not request.problems:
                        break
                write_text(path, text)
            request.status = "failed" if request.problems else "pending"
            request.drafted_day = self.model._day_of_step

    def _try(self, request: Request, text: str, trials: Trials, among: list[int]) -> None:
        request.problems, request.trial = self.inbox._problems(request.id, text), None
        if not request.problems:
            request.trial = trials.run(request.id, text, among)
            request.problems = request.trial.problems

    def _write(self, consultant: Consultant, book: Book, request: Request, attempt: int) -> str:
        assert book.vocabulary is not None
        if self.author_llm:
            return write_feature(consultant, self.author_llm, book.vocabulary, request, attempt)
        drafter = Drafter(consultant, book.vocabulary, self.model.rulebook, request, attempt)
        return consultant.together([drafter.draft()])[0]

    def _save(self, book: Book, consultant: Consultant) -> None:
        ledger = consultant.ledger
        cost = {"questions": ledger.decisions, "tokens_decoded": ledger.tokens_decoded}
        for name, value in (cost | {"llm_seconds": round(ledger.llm_seconds, 3)}).items():
            book.stats[name] = book.stats.get(name, 0) + value
        self.inbox._write_book(book)

    def _review(self, drafted: set[str]) -> None:
        for request in self.inbox.requests():
            if request.id in drafted and request.status in ("pending", "failed") and self.review == "ask":
                review_in_terminal(self.inbox, request.id)
            elif request.status == "pending" and request.trial and self.review == "auto":
                # Only the very text that was tried, and only if it still fits beside the others.
                if not self.inbox.check(request.id):
                    self.inbox.approve(request.id, by="auto")
