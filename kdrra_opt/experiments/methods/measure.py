"""Run one method on one scenario, and judge its advice."""

from collections.abc import Iterator
from functools import cache, lru_cache
from time import process_time

import numpy as np

from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.datasets import load_dataset
from kdrra_opt.experiments.methods.method import toy_instance
from kdrra_opt.experiments.methods.networks import NetworkProblem
from kdrra_opt.experiments.methods.problem import LinearProblem, Problem, Scenario
from kdrra_opt.experiments.study import Row, Task
from kdrra_opt.methods.batch import find_recourse


def prepare(task: Task) -> None:
    scenario, method = task.spec
    _load_solvers(method.settings.baseline)
    build_problem(scenario)


def run(task: Task) -> Iterator[Row]:
    """``seconds`` is processor time. It covers the search and its check, but not retraining."""
    scenario, method = task.spec
    problem = build_problem(scenario)
    results = problem.solver(method)
    for index, point in enumerate(problem.points):
        started = process_time()
        result = next(results)
        outcome = {"point": index, "status": result.status, "seconds": process_time() - started}
        yield outcome | judged(problem, point, result) | {"message": result.message}


def judged(problem: Problem, point: Floats, result: Result) -> Row:
    """M1, M2 and both costs. Without advice, the validities are 0 and there is no cost."""
    if result.x is None:
        return {"m1": 0.0, "m2": 0.0, "l1": None, "l2": None}
    m1, m2 = (np.mean(models.scores(result.x) > 0) for models in (problem.current, problem.shifted))
    return {"m1": m1, "m2": m2, "l1": np.abs(result.x - point).sum(), "l2": np.linalg.norm(result.x - point)}


@lru_cache(1)
def build_problem(scenario: Scenario) -> Problem:
    data = load_dataset(scenario.dataset, seed=scenario.seed)
    return (
        NetworkProblem(scenario, data, scenario.network)
        if scenario.network
        else LinearProblem(scenario, data)
    )


@cache
def _load_solvers(baseline: str | None) -> None:
    find_recourse(toy_instance(), Settings(baseline=baseline))
