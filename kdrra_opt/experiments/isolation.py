"""Run tasks in a child process that lives until one of them crashes or hangs.

A plain subprocess, because pools cannot kill one task, and Dask's daemonic workers may not start a pool.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import orjson

from kdrra_opt.core.errors import UnsupportedModelError
from kdrra_opt.core.plugins import load_plugins
from kdrra_opt.core.result import Status
from kdrra_opt.experiments.environment import without_paths
from kdrra_opt.experiments.study import Row, Task

PREPARATION_SECONDS = 3600.0
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "BLIS", "RAYON")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class _Failure(Exception):
    """Its arguments are a status and a message."""


class _Worker:
    def __init__(self) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the runner, and must not be saved as a crash
        )

    def call(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
        request = pickle.dumps((function, arguments))
        overdue = threading.Event()
        alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._expire, [overdue])
        alarm.daemon = True
        alarm.start()
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            failure, answer = pickle.load(self.process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            code = self.stop()
            if overdue.is_set():
                raise _Failure(Status.NO_SOLUTION, f"killed: no answer after {seconds:g} s") from None
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise _Failure(Status.ERROR, f"the worker crashed: {cause}") from None
        finally:
            alarm.cancel()
        if failure:
            raise _Failure(failure, answer)
        return answer

    def stop(self) -> int:
        self.process.kill()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                pipe.close()
        return int(self.process.wait())

    def _expire(self, overdue: threading.Event) -> None:
        overdue.set()
        self.process.kill()


_workers: dict[tuple[str, int], _Worker] = {}


def run_isolated(session: str, module: str, plugins: Sequence[Path], task: Task) -> tuple[str, list[Row]]:
    """The task's identity and rows, from the calling thread's own worker. A failure becomes rows too."""
    owner = session, threading.get_ident()
    if owner not in _workers or _workers[owner].process.poll() is not None:
        _workers[owner] = _Worker()
    worker, start = _workers[owner], None
    try:
        worker.call(PREPARATION_SECONDS, _prepare, module, plugins, task)
        start = time.perf_counter()
        rows = orjson.loads(worker.call(task.seconds, _run, module, task))
    except _Failure as failure:
        status, message = failure.args
        seconds = None if start is None else (time.perf_counter() - start) / max(len(task.lost), 1)
        rows = [{"status": str(status), "seconds": seconds, "message": message} | row for row in task.lost]
    for row in rows:
        if row.get("message"):
            row["message"] = without_paths(row["message"])
    return task.identity, [task.key | row for row in rows]


def stop_workers(session: str) -> None:
    for owner in [owner for owner in list(_workers) if owner[0] == session]:
        _workers.pop(owner).stop()


def serve() -> None:
    """The child's side: answer requests until the parent goes."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what solvers print must not land among the answers
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[os.fdopen(os.dup(0), "rb"), requests], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        request = requests.get()
        try:
            function, arguments = pickle.loads(request)
            reply: tuple[Status | None, Any] = None, function(*arguments)
        except UnsupportedModelError as error:
            reply = Status.UNSUPPORTED, str(error)
        except Exception as error:
            reply = Status.ERROR, f"{type(error).__name__}: {error}"
        pickle.dump(reply, answers)
        answers.flush()


def _listen(source: Any, requests: "queue.SimpleQueue[bytes]") -> None:
    """Read in a thread of its own, so that a killed runner leaves no task running."""
    try:
        while True:
            requests.put(pickle.load(source))
    finally:
        os._exit(0)


def _prepare(module: str, plugins: Sequence[Path], task: Task) -> None:
    load_plugins(plugins)
    if prepare := getattr(import_module(module), "prepare", None):
        prepare(task)


def _run(module: str, task: Task) -> bytes:
    rows = list(import_module(module).run(task))
    return orjson.dumps(rows, default=lambda array: array.tolist())
