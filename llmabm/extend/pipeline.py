"""From wants to drafts: ask agents, file their wishes as requests, and judge, draft and try those."""

import difflib
import logging
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from ..errors import InputError, LLMError
from ..io.text import read_text
from ..llm.scheduler import LLM
from ..modelling.model import Model
from .ask.budget import Budget
from .ask.wishes import Asker, ask_one, choose_askers, lead_in
from .draft.author import Author
from .draft.compiler import Compiler
from .draft.starter import write_starter
from .draft.trial import Trials
from .form import Form
from .judge.detect import Detector
from .questioner import Questioner
from .requests import Change, Kind, Request, Status, Wish, new_id, write_text
from .review.approvals import sha256_of
from .review.store import Store

log = logging.getLogger("llmabm")

_STATUS: dict[Kind, Status] = {"possible": "closed", "noise": "closed"}


class Pipeline:
    """Works on the request log at one moment of a model. `author` fetches that model when it is needed."""

    def __init__(
        self, model: Model, store: Store, questioner: Questioner, budget: Budget, author: Callable[[], LLM]
    ) -> None:
        self._model, self._store, self._questioner = model, store, questioner
        self._budget, self._author = budget, author
        self._detector = Detector(questioner, model.rulebook)
        self._trials = Trials(model, questioner.ledger, budget.trial_agents, budget.trial_days)
        self.log = store.read_log()
        self.log.vocabulary = questioner.vocabulary

    def save(self) -> None:
        """Add what was spent to the request log, and write it."""
        ledger = self._questioner.ledger
        cost = {"questions": ledger.decisions, "tokens_decoded": ledger.tokens_decoded}
        for name, value in (cost | {"llm_seconds": round(ledger.llm_seconds, 3)}).items():
            self.log.stats[name] = self.log.stats.get(name, 0) + value
        self._store.write_log(self.log)

    def ask_and_draft(self) -> None:
        """Ask today's agents openly, and then with a lead-in those whose wishes came to nothing."""
        questioner = self._questioner
        try:
            questioner.embed([""])
        except LLMError as error:  # the run itself needs no embedder, so it goes on
            if not self.log.embedder_error:
                log.warning("Agents cannot be asked what they want. %s", error)
            self.log.embedder_error = str(error)
            return
        askers = list(choose_askers(self._model, self.log.hearings, self._budget))
        requests = self._ask([(asker, "") for asker in askers])
        self._draft_shared(spare=1)
        unheard = [a for a, r in zip(askers, requests, strict=True) if r.status in ("waiting", "closed")]
        self._ask([(asker, stem) for asker in unheard if (stem := lead_in(questioner, asker))])
        self._draft_shared(spare=0)

    def file(self, wishes: list[Wish]) -> list[Request]:
        """Add each wish to the request that means the same, or to a new one."""
        requests, topics = self.log.requests, [self._detector.screen(wish.words) for wish in wishes]
        counts, filed = Counter(topic.text for topic in topics), {}
        # The commonest wording goes first, so that it names the request.
        for index, topic in sorted(enumerate(topics), key=lambda t: (-counts[t[1].text], len(t[1].text))):
            if (request := self._detector.same_as(topic, requests)) is None:
                id_ = new_id(topic.text, {each.id for each in requests})
                requests.append(
                    request := Request(id=id_, status=_STATUS.get(topic.kind, "waiting"), **dict(topic))
                )
            request.wishes.append(wishes[index])
            filed[index] = request
        return [filed[index] for index in range(len(wishes))]

    def judge(self, *requests: Request) -> None:
        """Have the author describe those that have no form, and close any that would change nothing."""
        if new := [request for request in requests if request.form is None]:
            forms = self._questioner.run_batched(self._author(), [self._describe(each, 0) for each in new])
            for request, form in zip(new, forms, strict=True):
                self._adopt(request, form)
                request.status = _STATUS.get(request.kind, request.status)

    def draft(self, request: Request) -> None:
        """Give a request a file and a status. A file that the researcher wrote is only tried."""
        path = self._store.path(request.id)
        has_file = request.status != "waiting" and path.exists()
        if has_file and sha256_of(text := read_text(path)) != request.draft_sha256:
            self._try(request, text)
            return
        self.judge(request)
        if request.status == "closed":
            return
        as_found = request.model_copy()
        text = self._start_code(request) if request.kind == "code" else self._write(request)
        self._store.set_aside_edit(as_found, text)  # one made while the model was at work
        write_text(path, text)

    def change(self, request: Request, words: str) -> None:
        """Have the author make a change to a request's form, and draft and try it again."""
        self.judge(request)
        if request.form is None or request.kind in ("code", "noise"):
            raise InputError(
                f"{request.id} has no draft that can be changed in words. Edit its file instead."
            )
        path, as_found = self._store.path(request.id), request.model_copy()
        before = read_text(path) if path.exists() else self._compile(request, request.form)
        form = self._by_author(Author(self._questioner, self._model.rulebook).revise(request.form, words))
        if (text := self._compile(request, form)) == self._compile(request, request.form):
            raise InputError(
                f"The author's reading of {words!r} changes nothing in this draft. Edit its file."
            )
        lines = difflib.unified_diff(
            before.splitlines(), text.splitlines(), "before", "after", n=1, lineterm=""
        )
        request.changes.append(Change(words=words, diff="\n".join(lines)))
        request.form, request.draft_sha256, request.drafts = form, sha256_of(text), request.drafts + 1
        self._try(request, text)
        self._store.set_aside_edit(as_found, text)
        write_text(path, text)

    def _ask(self, turns: list[tuple[Asker, str]]) -> list[Request]:
        assert self._model.llm is not None
        tasks = (ask_one(self._questioner, asker, stem) for asker, stem in turns)
        requests = self.file(self._questioner.run_batched(self._model.llm, tasks))
        for (asker, _), request in zip(turns, requests, strict=True):
            request.in_trouble = max(request.in_trouble, asker.poll.in_trouble)
        return requests

    def _draft_shared(self, spare: int) -> None:
        """Draft what enough agents have asked for, the commonest of each trouble first."""
        requests = self.log.requests
        while True:
            waiting = sorted((r for r in requests if r.status == "waiting"), key=lambda each: -each.agents)
            due = [each for each in waiting if self._budget.allows_draft(each, requests, spare=spare)]
            firsts = list({each.trouble: each for each in reversed(due)}.values())[::-1]
            if not firsts or not self._has_author():
                return
            self.judge(*firsts)
            for request in firsts:
                self.draft(request)

    def _has_author(self) -> bool:
        try:
            self._author()
        except (LLMError, InputError) as error:  # the run needs no author either
            if not self.log.author_error:
                log.warning("Requests cannot be drafted, and will wait. %s", error)
            self.log.author_error = str(error)
            return False
        return True

    def _by_author[T](self, task: Coroutine[Any, Any, T]) -> T:
        try:
            return self._questioner.run_batched(self._author(), [task])[0]
        finally:
            task.close()

    async def _describe(self, request: Request, attempt: int) -> Form:
        if form := self._detector.retargeted(request.text):
            return form
        author = Author(self._questioner, self._model.rulebook, attempt)
        form = await author.describe(request.text, request.problems if attempt else ())
        return self._detector.in_context(form, request)

    def _adopt(self, request: Request, form: Form) -> None:
        topic = self._detector.judge(request.text, form, request.failed_action)
        request.kind, request.action, request.places, request.form = (
            topic.kind,
            topic.action,
            topic.places,
            form,
        )

    def _compile(self, request: Request, form: Form) -> str:
        return Compiler(self._questioner, self._model.rulebook, request, form).text()

    def _write(self, request: Request) -> str:
        """Compile and try the form. If it fails, the author is told why, and fills in another."""
        for attempt in range(1 if request.changes else self._budget.attempts):
            if attempt:
                form = self._by_author(self._describe(request, attempt))
                if self._detector.judge(request.text, form, request.failed_action).kind != "possible":
                    self._adopt(request, form)
            assert request.form is not None
            text, request.drafts = self._compile(request, request.form), request.drafts + 1
            if not attempt or sha256_of(text) != request.draft_sha256:
                request.draft_sha256 = sha256_of(text)
                self._try(request, text)
            if not request.problems:
                break
        return text

    def _start_code(self, request: Request) -> str:
        starter = self._by_author(write_starter(self._questioner, self._model, request))
        write_text(self._store.python_path(request.id), starter.python)
        request.status, request.problems, request.drafts = "needs code", starter.problems, request.drafts + 1
        request.draft_sha256, request.drafted_step = sha256_of(starter.feature), int(self._model.time)
        return starter.feature

    def _try(self, request: Request, text: str) -> None:
        request.trial = None
        try:
            _, request.problems = self._store.load(request.id, text, self._questioner.vocabulary)
        except InputError as error:
            request.problems = [str(error)]
        if not request.problems:
            request.trial = self._trials.run(request.id, text, request.asked_by)
            request.untried = self._trials.skip_reason
            request.problems = request.trial.problems if request.trial else []
        request.status = "failed" if request.problems else "pending"
        request.drafted_step = int(self._model.time)
