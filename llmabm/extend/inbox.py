"""The researcher's side of requests. It works on a run folder alone, also while the run goes on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ..errors import InputError, suggest
from ..files import cannot_write
from ..world.features import Feature
from ..world.settings import read_text
from .approvals import DECISIONS, Decision, Extension, approved_text, parse_feature, read_decisions, sha256_of
from .checks import check_loads, doubts
from .reading import reading
from .requests import Book, Request, Topic, read_stored, write_text
from .vocabulary import Vocabulary


class Inbox:
    """The requests of one run. A request is named by its id, or by enough of the start of it.

    Example:
        >>> inbox = Inbox("runs/my-run")
        >>> for request in inbox.requests():
        ...     print(request.id, request.status, *inbox.reading(request.id))
    """

    def __init__(self, run: str | os.PathLike[str]) -> None:
        self.folder = Path(run).expanduser()
        self.drafts, self.extensions = self.folder / "requests", self.folder / "extensions"
        self._book_file = self.drafts / "requests.json"

    def requests(self, *, closed: bool = False) -> list[Request]:
        """Return the requests, oldest first. `closed` adds wishes that are possible already, and noise."""
        if not (self.drafts.is_dir() or (self.folder / "run.json").is_file()):
            raise InputError(f"{self.folder} is not a run folder.")
        return [
            request for request in self._standing(self._read_book()) if closed or request.status != "closed"
        ]

    def get(self, name: str) -> Request:
        """Return one request."""
        requests = {request.id: request for request in self.requests(closed=True)}
        if name in requests:
            return requests[name]
        matches = [r for id_, r in requests.items() if name and id_.startswith(name.lower())]
        if len(matches) != 1:
            options = [request.id for request in matches] or requests
            raise InputError(f"{self.folder} has no request {name!r}. {suggest(name, options)}")
        return matches[0]

    def path(self, name: str) -> Path:
        """Return the file to edit. Approval moves it from `requests/` to `extensions/`."""
        return self._path(self.get(name).id)

    def draft(self, name: str) -> str | None:
        """Return the text of a request's feature file, if it has one."""
        return read_text(path) if (path := self.path(name)).exists() else None

    def check(self, name: str, text: str | None = None) -> list[str]:
        """Return what is wrong with a request's file, or with a text that might replace it."""
        try:
            return self._problems(self.get(name).id, self._text(name, text))
        except InputError as error:
            return [str(error)]

    def reading(self, name: str, text: str | None = None) -> list[str]:
        """Return the file, or a text, in plain language. There is no reading of one that does not load."""
        try:
            return reading(self._loaded(self.get(name).id, self._text(name, text))[0])
        except InputError:
            return []

    def approve(
        self,
        name: str,
        text: str | None = None,
        *,
        force: bool = False,
        by: Literal["researcher", "auto"] = "researcher",
    ) -> Path:
        """Approve exactly what the file says now, or `text` in its place, and return the approved file.

        A run that is going on takes it up before its next step. `force` approves a file that loads
        although the checks or its trial found fault with it.
        """
        with self._locked():
            request = self.get(name)
            text = self._text(name, text).replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")
            problems = self._doubts(request.id, text)
            if request.trial and request.trial.sha256 == sha256_of(text):
                problems += request.trial.problems
            if problems and not force:
                raise InputError(f"{' '.join(problems)} Edit it, or approve it anyway with --force.")
            write_text(path := self.extensions / f"{request.id}.toml", text)
            self._decide(request, status="approved", by=by, sha256=sha256_of(text))
            (self.drafts / path.name).unlink(missing_ok=True)
        return path

    def reject(self, name: str, reason: str = "") -> None:
        """Reject a request for good. If it was approved, a run that is going on withdraws it."""
        with self._locked():
            request = self.get(name)
            others = self._other_features(request.id)
            try:
                if others:
                    self._vocabulary().check_names(others)
            except InputError as error:
                raise InputError(
                    f"Another extension needs {request.id}, so reject that first. {error}"
                ) from None
            self._decide(request, status="rejected", reason=reason.strip())
            if (path := self.extensions / f"{request.id}.toml").exists():
                path.replace(self.drafts / path.name)

    def approved(self) -> list[Extension]:
        """Return the extensions whose files are as they were approved."""
        decisions = read_decisions(self.extensions).decisions.items()
        found = [Extension(name, approved_text(self.extensions, name, each)) for name, each in decisions]
        return [extension for extension in found if extension.text is not None]

    def _read_book(self) -> Book:
        return read_stored(self._book_file, Book)

    def _write_book(self, book: Book) -> None:
        write_text(self._book_file, book.model_dump_json(indent=1, exclude_none=False))

    def _vocabulary(self) -> Vocabulary:
        if (vocabulary := self._read_book().vocabulary) is None:
            raise InputError(f"{self._book_file} is missing, so nothing can be checked against this run.")
        return vocabulary

    def _path(self, id_: str) -> Path:
        approved = self.extensions / f"{id_}.toml"
        return approved if approved.exists() else self.drafts / approved.name

    def _text(self, name: str, text: str | None) -> str:
        if text is None and (text := self.draft(name)) is None:
            raise InputError(
                f"The request {name} has no draft. Make one with `llmabm requests draft`, "
                "or write a feature file and approve it with --file."
            )
        return text

    def _other_features(self, id_: str) -> dict[str, Feature]:
        return {e.name: parse_feature(e.text, e.name) for e in self.approved() if e.text and e.name != id_}

    def _loaded(self, id_: str, text: str) -> tuple[Feature, Vocabulary, dict[str, Feature]]:
        feature, vocabulary, others = parse_feature(text, id_), self._vocabulary(), self._other_features(id_)
        # A new version keeps its place in the order, since later extensions may use its variables.
        ordered = {e.name: others.get(e.name, feature) for e in self.approved()}
        check_loads(id_, feature, vocabulary, ordered)
        return feature, vocabulary, others

    def _doubts(self, id_: str, text: str) -> list[str]:
        feature, vocabulary, others = self._loaded(id_, text)
        return doubts(feature, vocabulary, others.values())

    def _problems(self, id_: str, text: str) -> list[str]:
        try:
            return self._doubts(id_, text)
        except InputError as error:
            return [str(error)]

    def _standing(self, book: Book) -> list[Request]:
        """Return a book's requests as they now stand, after any that were decided in another run."""
        decisions, known = read_decisions(self.extensions).decisions, {r.id for r in book.requests}
        earlier = [
            Request(id=n, status="waiting", **dict(d.topic)) for n, d in decisions.items() if n not in known
        ]
        return [
            self._as_it_stands(request, decisions.get(request.id)) for request in (*earlier, *book.requests)
        ]

    def _as_it_stands(self, request: Request, decision: Decision | None) -> Request:
        """Lay the researcher's decision, and any edit, over what the loop recorded."""
        sha256 = None
        with suppress(InputError):
            sha256 = sha256_of(read_text(self._path(request.id)))
        judged = request.trial.sha256 if request.trial else request.draft_sha256
        if sha256 and (sha256 != judged or request.status in ("approved", "rejected")):
            request.trial = request.trial if sha256 == judged else None
            request.problems, request.status = [], "pending"
        if decision and (decision.status == "rejected" or decision.sha256 == sha256):
            request.status, request.reason, request.decided_by = decision.status, decision.reason, decision.by
        elif decision:
            request.status = "pending"
            request.problems = ["The file has changed since it was approved, and needs approval again."]
        return request

    def _decide(self, request: Request, **decided: object) -> None:
        stored = read_decisions(self.extensions)
        topic = Topic(**{field: getattr(request, field) for field in Topic.model_fields})
        stored.decisions[request.id] = Decision.model_validate({"topic": topic, **decided})
        write_text(self.extensions / DECISIONS, stored.model_dump_json(indent=1))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.requests()  # refuses a folder that is no run, before anything is made in it
        try:
            self.drafts.mkdir(exist_ok=True)
            with FileLock(self.drafts / ".lock"):
                yield
        except OSError as error:
            raise cannot_write(self.folder, error) from error
