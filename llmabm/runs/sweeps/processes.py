"""Runs on this machine: one after another, or in worker processes that hold no weights.

The workers are plain child processes that talk over pipes. Those of `multiprocessing` would import the
user's script again, and could not take a class from a notebook.
"""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import IO, Any

import cloudpickle

from ...errors import LLMABMError
from .hub import Caller, Hub
from .hub_client import WorkerCache
from .job import Result, Task
from .job_payload import JobPayload
from .plan import Plan

type Results = Generator[tuple[Task, Result]]

_ATTEMPTS = 2


def run_here(plan: Plan, tasks: Sequence[Task], hub: Hub) -> Results:
    """Do the runs in this process."""
    memory = WorkerCache()
    for task in tasks:
        yield task, plan.job.execute(task, partial(hub.call, Caller(task.key)), memory)


def run_in_processes(plan: Plan, tasks: Sequence[Task], hub: Hub, count: int) -> Results:
    """Do the runs in `count` processes. One that dies is replaced, and its run is tried once more."""
    payload, waiting, attempts = JobPayload(plan, with_files=False), deque(tasks), Counter[Task]()
    inbox: SimpleQueue[tuple[_Child, Any]] = SimpleQueue()
    busy: dict[_Child, Task] = {}

    def give_work(child: _Child) -> None:
        busy[child] = task = waiting.popleft()
        attempts[task] += 1
        child.send(task)

    try:
        while waiting or busy:
            for child in [_Child(inbox) for _ in range(min(count - len(busy), len(waiting)))]:
                child.send(payload)
                give_work(child)
            try:
                child, message = inbox.get(timeout=1)  # without a time-out, Windows would miss Ctrl-C
            except Empty:
                continue
            if (task := busy.get(child)) is None:
                continue
            if isinstance(message, tuple):
                reply = hub.reply(Caller(task.key), *message)
                if message[0] != "progress":
                    child.send(reply)
            elif message is None:
                del busy[child]
                status = child.stop()
                if status > 0 and not child.has_started:
                    raise LLMABMError("A worker could not start: see its message above, or use --workers 1.")
                if attempts[task] < _ATTEMPTS:
                    waiting.appendleft(task)
                else:
                    error = (
                        f"Its process ended twice, with status {status}. Check that there is enough memory."
                    )
                    yield task, Result(error=error)
            else:
                if waiting:
                    give_work(child)
                else:
                    del busy[child]
                    child.stop()
                yield task, message
    finally:
        for child in busy:
            child.stop()


class _Child:
    """A worker process, whose messages arrive in `inbox`. The last is None."""

    def __init__(self, inbox: "SimpleQueue[tuple[_Child, Any]]") -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(folder or "." for folder in sys.path)},
            start_new_session=True,  # Ctrl-C is for the sweep, which then stops its workers
        )
        self.has_started = False
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=self._receive, args=(inbox,), daemon=True).start()
        threading.Thread(target=self._transmit, daemon=True).start()

    def send(self, message: Any) -> None:
        self._outbox.put(cloudpickle.dumps(message))

    def stop(self) -> int:
        self._outbox.put(None)
        if not self.has_started and self._process.stdout and self._process.stdout.closed:
            with suppress(subprocess.TimeoutExpired):  # it is ending, and its own status says why
                self._process.wait(10)
        self._process.kill()
        return self._process.wait()

    def _receive(self, inbox: "SimpleQueue[tuple[_Child, Any]]") -> None:
        assert self._process.stdout is not None
        try:
            with self._process.stdout as pipe:
                while data := _read(pipe):
                    self.has_started = True
                    inbox.put((self, cloudpickle.loads(data)))
        finally:
            inbox.put((self, None))

    def _transmit(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as pipe:
            while data := self._outbox.get():
                _write(pipe, data)


def serve() -> None:
    """Be a worker process, until the sweep stops it or is itself killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move aside, so that a scenario that prints cannot write into them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def receive() -> None:
        while data := _read(incoming):
            inbox.put(data)
        os._exit(1)

    def call(*message: Any) -> Any:
        _write(outgoing, cloudpickle.dumps(message))
        reply = None if message[0] == "progress" else cloudpickle.loads(inbox.get())
        if isinstance(reply, Exception):
            raise reply
        return reply

    threading.Thread(target=receive, daemon=True).start()
    payload, job, memory = cloudpickle.loads(inbox.get()), None, WorkerCache()
    while task := cloudpickle.loads(inbox.get()):
        try:
            job = job or payload.open()
            result = job.execute(task, call, memory)
        except Exception as error:
            result = Result.of_error(error)
        sys.stdout.flush()
        _write(outgoing, cloudpickle.dumps(result))


def _write(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    """Return the next message, or nothing if the other side has gone."""
    size = int.from_bytes(header) if len(header := pipe.read(8)) == 8 else 0
    return data if len(data := pipe.read(size)) == size else b""
