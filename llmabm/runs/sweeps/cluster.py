"""Runs on Dask distributed.

Each run is a task. It calls the hub through a queue on the scheduler, so no disk is shared and no port is
opened. Nothing of value lives on a worker: answers are stored by the hub, and Dask repeats a lost task.
"""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle

from ...errors import InputError, LLMABMError, require
from .hub import Caller, Hub
from .hub_client import Call, Evaluator
from .job import Job, Result, Task
from .job_payload import JobPayload
from .plan import Plan
from .processes import Results

_CHECK_EVERY_SECONDS = 2.0
_SWEEPS_KEPT = 2

# What a worker process keeps between tasks, by sweep.
_opened: dict[str, tuple[Job, Evaluator]] = {}
_opening = threading.Lock()


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """Yield a client of a scheduler's address or of a Dask cluster. A client that is given stays open."""
    if isinstance(cluster, _dask().Client):
        yield cluster
        return
    try:
        if not cluster:  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        client = _dask().Client(cluster, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Could not reach a Dask scheduler at {cluster!r} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error
    with client:
        yield client


def run_on_cluster(plan: Plan, tasks: Sequence[Task], hub: Hub, client: Any) -> Results:
    """Do the runs on whichever workers the scheduler has, now or later."""
    payload = cloudpickle.dumps(JobPayload(plan, with_files=True))
    try:
        yield from _serve(payload, tasks, hub, client)
    except (OSError, RuntimeError) as error:
        raise _lost(error) from error


def _dask() -> Any:
    require("distributed", "cluster", "--cluster")
    return import_module("distributed")


def _serve(payload: bytes, tasks: Sequence[Task], hub: Hub, client: Any) -> Results:
    dask, sweep, checked = _dask(), uuid.uuid4().hex, 0.0
    replies: dict[Caller, Any] = {}

    def release(gone: Any) -> None:
        hub.release(gone)
        for caller in list(filter(gone, replies)):
            replies.pop(caller).close()

    with closing(dask.Queue(sweep, client)) as calls, ExitStack() as stack:
        stack.callback(release, lambda caller: True)
        pending = {
            client.submit(_work, sweep, *task, key=f"sweep-{sweep}-{task.key}", priority=-n, retries=3): task
            for n, task in enumerate(tasks)
        }
        stack.callback(_cancel, client, pending)
        unfinished = {task.key for task in tasks}
        finished = dask.as_completed(list(pending), loop=client.loop)
        while pending:
            for caller, method, *arguments in _received(calls):
                is_payload = method == "job_payload"
                reply = payload if is_payload else cloudpickle.dumps(hub.reply(caller, method, *arguments))
                if caller.run not in unfinished:  # its last news of progress came after its result
                    hub.days_done.pop(caller.run, None)
                elif method != "progress":
                    if caller not in replies:
                        replies[caller] = dask.Queue(caller.attempt, client)
                    replies[caller].put(reply)
            for future in finished.next_batch(block=False):
                if result := _result(future, client):
                    task = pending.pop(future)
                    future.release()
                    unfinished.remove(task.key)
                    release(lambda caller, key=task.key: caller.run == key)
                    yield task, result
                else:
                    finished.add(future)
            if time.monotonic() - checked > _CHECK_EVERY_SECONDS:
                checked, alive = time.monotonic(), client.nthreads()
                release(lambda caller, alive=alive: caller.worker not in alive)
                hub.on_change("" if alive else "waiting for workers")


def _received(queue: Any) -> list[Any]:
    """Return a queue's messages, waiting a moment for one. The scheduler would log each time-out of `get`."""
    for pause in (0.002, 0.005, 0.01, 0.02, 0.04, 0.04, 0.04, 0.04):
        if messages := queue.get(batch=True):
            return list(map(cloudpickle.loads, messages))
        time.sleep(pause)
    return []


def _result(future: Any, client: Any) -> Result | None:
    """Return a task's result, or None if it went with its worker and is being computed again."""
    if client.status != "running":
        raise _lost("it closed")
    if future.cancelled():
        raise _lost("it cancelled a run")
    try:
        # Without a time-out this would wait for the repeated run, which in turn waits for the hub.
        return Result.model_validate(future.result(timeout=5)) if future.done() else None
    except _dask().KilledWorker:
        return Result(
            error="Every worker that tried this run died. Check that the workers have enough memory and time."
        )
    except Exception as error:
        return Result.of_error(error) if future.status == "error" else None


def _cancel(client: Any, pending: dict[Any, Task]) -> None:
    if pending and client.status == "running":
        with suppress(OSError):
            client.cancel(list(pending))


def _lost(reason: object) -> LLMABMError:
    return LLMABMError(f"The Dask scheduler was lost ({reason}). Start again: the finished runs are kept.")


def _work(sweep: str, key: str, point: int, seed: int) -> dict[str, Any]:
    """Do one run, on a worker."""
    with closing(_HubConnection(sweep, key)) as hub:
        try:
            job, memory = _open(sweep, hub.call, hub.worker)
            result = job.execute(Task(key, point, seed), hub.call, memory)
        except Exception as error:
            result = Result.of_error(error)
        if hub.broken:  # no fault of the run's, so Dask is to try it again
            raise hub.broken
    return result.model_dump()


class _HubConnection:
    """One task's connection to the hub."""

    def __init__(self, sweep: str, key: str) -> None:
        dask = _dask()
        self.worker, client = dask.get_worker(), dask.get_client()
        self.broken: Exception | None = None
        self._caller = Caller(key, self.worker.address, uuid.uuid4().hex)
        self._task = self.worker.state.tasks[self.worker.get_current_task()]
        self._calls, self._replies = dask.Queue(sweep, client), dask.Queue(self._caller.attempt, client)

    def call(self, method: str, *arguments: Any) -> Any:
        message = cloudpickle.dumps((self._caller, method, *arguments))
        try:
            reply = self._exchange(message, wait=method != "progress")
        except Exception as error:
            self.broken = error
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._calls.close()
        self._replies.close()

    def _exchange(self, message: bytes, wait: bool) -> Any:
        self._calls.put(message)
        # Dask cannot interrupt a task, so one whose sweep has gone would hold its thread for ever.
        while self._task.state != "cancelled":
            if not wait:
                return None
            for reply in _received(self._replies):
                return reply
        raise LLMABMError("The sweep was stopped.")


def _open(sweep: str, call: Call, worker: Any) -> tuple[Job, Evaluator]:
    with _opening:
        if sweep not in _opened:
            payload = call("job_payload")
            job = payload.open_in(Path(worker.local_directory, f"sweep-{sweep}"))
            for old in list(_opened)[: 1 - _SWEEPS_KEPT]:
                del _opened[old]
            _opened[sweep] = job, Evaluator(payload.named_llms, worker.state.nthreads)
        return _opened[sweep]
