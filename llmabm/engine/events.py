"""The log of what happened in a run. Finished days go to disk, so that memory stays flat."""

import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..io.files import cannot_write
from ..world.modes import MODES

type Event = tuple[float, int, str, str | None, str | None, str, float | None]

SCHEMA = pa.schema(
    [
        ("time", pa.float64()),
        ("agent", pa.int64()),
        ("action", pa.string()),
        ("place", pa.string()),
        ("question", pa.string()),
        ("outcome", pa.string()),
        ("metres", pa.float64()),
        ("origin", pa.string()),
        ("mode", pa.string()),
        ("other", pa.int64()),
    ]
)
#: An `Event` has these columns. They are those that a journal checks, as it has since the first release.
EVENT_COLUMNS = SCHEMA.names[:7]

_BYTES_IN_MEMORY = 50_000


@dataclass(frozen=True)
class EventBatch:
    """Many events of one step, as whole numbers.

    Attributes:
        numbers: A row for each column of SCHEMA after `time`. -1 is a missing value.
        words: What the numbers stand for, in the first four columns of text.
    """

    time: float
    numbers: NDArray[np.int32]
    words: tuple[Sequence[str | None], pa.Array, Sequence[str | None], Sequence[str | None]]

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def digest(self) -> str:
        """Return a hash of it. The ids of places are left to the town's fingerprint."""
        found = blake2b(repr((self.time, self.words[0], *self.words[2:])).encode(), digest_size=8)
        found.update(zlib.crc32(self.numbers.astype("<i4", copy=False)).to_bytes(4))
        return found.hexdigest()

    def table(self) -> pa.Table:
        """Return it with the columns of SCHEMA."""
        columns = [pa.array(row, mask=row < 0) for row in self.numbers]
        for at, words in zip((1, 2, 3, 4, 6, 7), (*self.words, self.words[1], MODES), strict=True):
            texts = words if isinstance(words, pa.Array) else pa.array(words, pa.string())
            columns[at] = texts.take(columns[at])
        return pa.table([np.full(len(self), self.time), *columns], schema=SCHEMA)


def blank_numbers(count: int) -> NDArray[np.int32]:
    """Return the `numbers` of a batch of so many events, with every value missing."""
    return np.full((len(SCHEMA) - 1, count), -1, np.int32)


def coded_questions(questions: NDArray[Any]) -> tuple[list[str | None], NDArray[np.intp]]:
    """Return the distinct ids of some questions, and which each is. Someone who was not asked has None."""
    asked, which = np.unique(questions.astype(str), return_inverse=True)
    return [None if each == "None" else each for each in asked.tolist()], which


def one_by_one(parts: Sequence[Event | EventBatch]) -> Iterator[Event]:
    """Yield each event of what `EventLog.since` returns."""
    for part in parts:
        if isinstance(part, EventBatch):
            yield from zip(*part.table().select(EVENT_COLUMNS).to_pydict().values(), strict=True)
        else:
            yield part


class EventLog:
    """Events in the order they happened.

    Attributes:
        tap: If a watcher puts a list here, each event is appended to it too. The watcher empties it.
        batch_tap: If there is a list here, batches go to it whole, and not one by one to `tap`.
        folder: Where finished days are kept, if not among the system's temporary files.
    """

    def __init__(self) -> None:
        self.tap: list[Event] | None = None
        self.batch_tap: list[EventBatch] | None = None
        self.folder: Path | None = None
        self._rows: list[Any] = []
        self._buffer: _EventBuffer | None = None
        self._days: list[list[_Stored]] = []

    def __deepcopy__(self, memo: object) -> Self:
        twin = copy(self)  # the buffer only grows, so copies share it
        twin.tap = twin.batch_tap = None
        twin._rows, twin._days = list(self._rows), list(self._days)
        return twin

    def add(
        self, event: Event, origin: str | None = None, mode: str | None = None, other: int | None = None
    ) -> None:
        """Append a row, in the order of `SCHEMA`."""
        self._rows.append((*event, origin, mode, other))
        if self.tap is not None:
            self.tap.append(event)

    def add_batch(self, batch: EventBatch) -> None:
        """Append many rows."""
        if len(batch):
            self._rows.append(batch)
            if self.batch_tap is not None:
                self.batch_tap.append(batch)
            elif self.tap is not None:
                self.tap.extend(one_by_one([batch]))

    def since(self, start: int) -> list[Event | EventBatch]:
        """Return the events and batches since the last `end_day`, from the `start`th on."""
        return [each if isinstance(each, EventBatch) else each[:7] for each in self._rows[start:]]

    def today(self) -> list[Any]:
        """Return the batches since the last `end_day`, and the other events with every column of SCHEMA."""
        return self._rows

    def end_day(self) -> None:
        """Put the events so far aside."""
        self._buffer = self._buffer or _EventBuffer(self.folder)
        self._days.append([self._buffer.add(part) for part in self._parts()])
        self._rows = []

    def by_day(self) -> Iterator[pa.Table]:
        """Yield each finished day's events, and then any since."""
        if self._buffer:
            yield from (_joined(map(self._buffer.read, day)) for day in self._days)
        if self._rows:
            yield self._latest()

    def to_frame(self) -> pd.DataFrame:
        """Return every event so far."""
        return _joined(self.by_day()).to_pandas()

    def drain(self) -> pa.Table:
        """Return the events since the last call or the last `end_day`, and forget them."""
        table, self._rows = self._latest(), []
        return table

    def _latest(self) -> pa.Table:
        return _joined(self._parts())

    def _parts(self) -> Iterator[pa.Table | EventBatch]:
        for is_batch, run in groupby(self._rows, lambda part: isinstance(part, EventBatch)):
            if is_batch:
                yield from run
            else:
                yield pa.table(list(map(list, zip(*run, strict=True))), schema=SCHEMA)


def _joined(parts: Iterable[pa.Table | EventBatch]) -> pa.Table:
    tables = [part.table() if isinstance(part, EventBatch) else part for part in parts]
    return pa.concat_tables(tables) if tables else SCHEMA.empty_table()


class _Stored(NamedTuple):
    start: int
    size: int
    batch: EventBatch | None  # without its numbers


class _EventBuffer:
    """Tables and batches in a file with no name, which not even a kill leaves behind."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._end = folder or Path(tempfile.gettempdir()), 0
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(self._folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, events: pa.Table | EventBatch) -> _Stored:
        if isinstance(events, EventBatch):
            content, batch = events.numbers.data, replace(events, numbers=np.empty((0, 0), np.int32))
        else:
            sink, options = (
                pa.BufferOutputStream(),
                pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False),
            )
            with pa.ipc.new_stream(sink, SCHEMA, options=options) as stream:
                stream.write_table(events)
            content, batch = sink.getvalue(), None
        try:
            start = self._file.seek(self._end)
            self._end += self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise cannot_write(self._folder, error) from error
        return _Stored(start, self._end - start, batch)

    def read(self, stored: _Stored) -> pa.Table | EventBatch:
        self._file.seek(stored.start)
        content = self._file.read(stored.size)
        if stored.batch is None:
            return pa.ipc.open_stream(content).read_all()
        return replace(stored.batch, numbers=np.frombuffer(content, np.int32).reshape(len(SCHEMA) - 1, -1))
