"""Run the tasks of a study that its folder does not hold yet."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from joblib import Parallel, delayed
from tqdm import tqdm

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.plugins import load_plugins, loaded_plugins
from kdrra_opt.core.validation import as_count, check_limit
from kdrra_opt.experiments.environment import describe_machine
from kdrra_opt.experiments.isolation import run_isolated, stop_workers
from kdrra_opt.experiments.store import Run, write_rows
from kdrra_opt.experiments.study import KINDS, MAX_TASKS, Row, Study, Task, digest

Outcome = tuple[str, list[Row]]


def run_study(
    study: Study, out: str | Path, *, jobs: int = 1, dask: str | None = None, retry: bool = False
) -> Run:
    """Run or resume ``study`` in the folder ``out``, on ``jobs`` workers or the Dask scheduler ``dask``.

    With ``retry``, tasks that left an ``error`` or ``unlicensed`` row run again.
    """
    as_count(jobs, "jobs")
    load_plugins(study.plugins)
    for plugin in set(loaded_plugins()) - set(study.plugins):  # those named by the environment
        study.inputs[plugin.name] = digest(plugin.read_bytes())
    kind = KINDS[study.kind]
    listed = list(islice(kind.tasks(study), MAX_TASKS + 1))
    check_limit("tasks", len(listed), MAX_TASKS)
    tasks = list({task.identity: task for task in listed}.values())
    if not tasks:
        raise InputError("the study has nothing to run")
    for note in study.notes:
        print(f"kdrra: note: {note}", file=sys.stderr)
    session = uuid4().hex
    work = partial(run_isolated, session, kind.__name__, loaded_plugins())
    with closing(_Threads(session, jobs) if dask is None else _Cluster(session, dask)) as workers:
        run = Run.open(Path(out), study, tasks, workers.machine())
        kept = {
            task
            for task, rows in run.finished.items()
            if not (retry and any(row.get("status") in ("error", "unlicensed") for row in rows))
        }
        waiting = [task for task in tasks if task.identity not in kept]
        done, refresh = len(tasks) - len(waiting), 0.0
        outcomes = workers.map(work, waiting) if waiting else iter(())
        for outcome in tqdm(outcomes, total=len(tasks), initial=done, unit="task", disable=None, smoothing=0):
            run.add(*outcome)
            if (start := time.monotonic()) > refresh:
                write_rows(run.rows(), run.folder)
                refresh = start + max(1.0, 100 * (time.monotonic() - start))  # at most 1% of the time
    write_rows(run.rows(), run.folder)
    if errors := [row for rows in run.finished.values() for row in rows if row.get("status") == "error"]:
        print(
            f"kdrra: note: rows with an error: {len(errors):,}. The first: {errors[0].get('message')}",
            file=sys.stderr,
        )
    return run


class _Threads:
    """Each thread only waits for its own worker process."""

    def __init__(self, session: str, jobs: int) -> None:
        self.session, self.jobs = session, jobs

    def machine(self) -> dict[str, str]:
        return describe_machine() | {"workers": str(self.jobs)}

    def map(self, work: Callable[[Task], Outcome], tasks: list[Task]) -> Iterator[Outcome]:
        pool = Parallel(self.jobs, backend="threading", return_as="generator_unordered", batch_size=1)
        return pool(delayed(work)(task) for task in tasks)

    def close(self) -> None:
        stop_workers(self.session)


class _Cluster:
    def __init__(self, session: str, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--dask needs Dask: pip install 'kdrra_opt[dask]'") from None
        try:
            self.client: Any = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the Dask scheduler {address}: {error}") from None
        self.session = session

    def machine(self) -> dict[str, str]:
        self.client.wait_for_workers(1)
        nodes = list(self.client.run(describe_machine).values())
        described = {name: "; ".join(sorted({node[name] for node in nodes})) for name in nodes[0]}
        return described | {"workers": f"{sum(self.client.nthreads().values())} on Dask"}

    def map(self, work: Callable[[Task], Outcome], tasks: list[Task]) -> Iterator[Outcome]:
        from distributed import as_completed

        # In the study's order, which lets a worker reuse what it built for the task before.
        futures = [self.client.submit(work, task, pure=False, priority=-n) for n, task in enumerate(tasks)]
        return (future.result() for future in as_completed(futures, loop=self.client.loop))

    def close(self) -> None:
        with self.client:
            self.client.cancel(list(self.client.futures))
            self.client.run(stop_workers, self.session)
