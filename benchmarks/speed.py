"""Ratios against general solvers, and growth curves, as Markdown. Run it on a quiet machine.

Needs Linux, the ``benchmark`` extra and the data sets. Everything runs on one thread.
This package is timed as a whole command: start-up, reading, solving, checking and writing.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from conic_peer import ConicRecourse, ConicWorstCase
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from kdrra_opt import Box, Settings, SolverOptions, find_recourse, write_instance
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.shifts.examples import dataset_instance
from kdrra_opt.shifts.settings import ShiftSettings

DATASETS = ("german", "sba", "student", "adult")
CONVEX = ("hinge", "cvar", "envelope")
BALLS = {"default": {}, "paper": {"atoms": "tilt", "geometry": "parameters", "gamma": 1.0}}
APPLICANTS, PEER_APPLICANTS, SCIP_SECONDS = 4000, 10, 60
# A forked child starts with its parent's peak memory, so the command reports its own.
COMMAND = """
import atexit, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
from kdrra_opt.cli.main import run_process
run_process("solve")
"""


def timed(call, *arguments):
    start = perf_counter()
    return call(*arguments), perf_counter() - start


def command(instance, formulation, *options):
    """The results, the seconds and the peak megabytes of ``kdrra solve``."""
    with TemporaryDirectory() as folder:
        source, out = Path(folder, "instance.json"), Path(folder, "out.json")
        write_instance(instance, source)
        words = [
            sys.executable,
            "-c",
            COMMAND,
            "--instance",
            source,
            "--formulation",
            formulation,
            "--out",
            out,
        ]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        start = perf_counter()
        done = subprocess.run([*words, *options], env=one_thread, capture_output=True, check=True)
        seconds = perf_counter() - start
        return json.loads(out.read_bytes())["results"], seconds, int(done.stderr.split()[-1]) / 1024


@cache
def fitted(name, ball, seed, atoms=200):
    settings = ShiftSettings(samples=atoms // 2, synthetic=atoms // 2, **BALLS[ball])
    return dataset_instance(name, seed, settings=settings).varied(delta=0.1 if ball == "paper" else None)


def portfolio(instance, seed, count=APPLICANTS, cost="l1"):
    rng, box = np.random.default_rng(seed), instance.actions
    rows = instance.points[rng.integers(len(instance.points), size=count)]
    points = (rows + rng.normal(scale=0.02, size=rows.shape)).clip(box.lower, box.upper)
    return replace(instance, points=points, actions=Box(box.lower, box.upper, cost))


def fastest_peer(peer, points, solvers=("ECOS", "CLARABEL")):
    """The values and the seconds for each point of the faster solver. A first solve compiles, untimed."""
    runs = []
    for solver in solvers:
        peer(points[0], solver)
        values, seconds = zip(*(timed(peer, point, solver) for point in points), strict=True)
        runs.append((np.mean(seconds), solver, np.array(values)))
    return min(runs, key=lambda run: run[0])


def ratio(ours, theirs, digits=2):
    """Two times in seconds, as milliseconds with their ratio."""
    times = theirs / ours
    return f"{1e3 * ours:.{digits}f} / {1e3 * theirs:.1f} = **{times:.{int(times < 20)}f}**"


def proved(results):
    return sum(result["status"] in ("optimal", "accepted", "infeasible") for result in results)


def disagreement(results, costs):
    ours = np.array(
        [np.inf if result["cost"] is None else result["cost"] for result in results[: len(costs)]]
    )
    return f"{np.nanmax(np.where(ours == costs, 0, abs(ours - costs))):.0e}"


def convex(options):
    for cost, ball in (("l1", "default"), ("l1", "paper"), ("l2", "default")):
        for name in DATASETS:
            instance, row = portfolio(fitted(name, ball, options.seed), options.seed, cost=cost), {}
            unproved, worst = 0, []
            for formulation in CONVEX:
                results, seconds, _ = command(instance, formulation)
                peer, _, costs = fastest_peer(
                    ConicRecourse(instance, formulation), instance.points[:PEER_APPLICANTS]
                )
                row[formulation] = ratio(seconds / APPLICANTS, peer)
                unproved += APPLICANTS - proved(results)
                worst.append(disagreement(results, costs))
            yield {
                "cost": cost,
                "ball": ball,
                "data": name,
                **row,
                "unproved": unproved,
                "cost error": max(worst, key=float),
            }


def cold(options):
    def ours(instance, formulation):
        return find_recourse(instance.varied(gamma=instance.balls[0].kernel.gamma), Settings(formulation))

    def theirs(instance, formulation, solver):
        return ConicRecourse(instance, formulation)(instance.points[0], solver)

    for name in DATASETS:
        instance, row = portfolio(fitted(name, "default", options.seed), options.seed, 1), {}
        for formulation in CONVEX:
            mine = np.median([timed(ours, instance, formulation)[1] for _ in range(5)])
            peer = min(
                np.median([timed(theirs, instance, formulation, solver)[1] for _ in range(3)])
                for solver in ("ECOS", "CLARABEL")
            )
            row[formulation] = ratio(mine, peer, 1)
        yield {"data": name, **row}


def exact(options):
    scip = Settings("miqcp", "scip", options=SolverOptions(time_limit=SCIP_SECONDS))
    for name in DATASETS:
        for delta in (0.1, 0.2, 0.3):
            instance = portfolio(fitted(name, "paper", options.seed), options.seed, 20).varied(delta=delta)
            results, seconds, _ = command(instance, "miqcp")
            others = find_recourse(instance.varied(limit=options.scip_applicants), scip)
            peer = np.mean([min(other.details["solve_seconds"], SCIP_SECONDS) for other in others])
            inside = all(
                (other.bound or 0) - 1e-4 <= (result["cost"] or np.inf) <= (other.cost or np.inf) + 1e-4
                for result, other in zip(results, others, strict=False)
            )
            yield {
                "data": name,
                "delta": delta,
                "proved": f"{proved(results)}/20",
                "ms each": f"{1e3 * seconds / 20:.0f}",
                "of which solving": f"{1e3 * np.median([result['seconds'] for result in results]):.1f}",
                "SCIP s": f"{peer:.1f}",
                "SCIP proved": f"{sum(other.status == 'optimal' for other in others)}/{len(others)}",
                "within SCIP's bounds": inside,
                "ratio": f"**{peer * 20 / seconds:.0f}**",
            }


def gurobi(options):
    for name in DATASETS:
        instance = portfolio(fitted(name, "paper", options.seed, 20), options.seed, 100).varied(delta=0.2)
        for formulation in ("hinge", "miqcp"):
            results, seconds, _ = command(instance, formulation)
            others, peer, _ = command(instance, formulation, "--solver", "gurobi")
            solving = np.median([other["details"]["solve_seconds"] for other in others])
            mine = np.median([result["seconds"] for result in results])
            costs = np.array([np.inf if other["cost"] is None else other["cost"] for other in others])
            yield {
                "data": name,
                "formulation": formulation,
                "command, ms each": ratio(seconds / 100, peer / 100, 1),
                "median solve ms": ratio(mine, solving),
                "cost error": disagreement(results, costs),
            }


def evaluation(options):
    for name in DATASETS:
        instance = portfolio(fitted(name, "default", options.seed), options.seed)
        # A rejected point is mostly rejected by every atom, which is trivial. These lie where atoms disagree.
        advice = find_recourse(instance, Settings("cvar"))
        ends = np.array(
            [
                point if result.x is None else result.x
                for point, result in zip(instance.points, advice, strict=True)
            ]
        )
        share = np.random.default_rng(options.seed).random((APPLICANTS, 1))
        instance = replace(instance, points=instance.points + share * (ends - instance.points))
        results, seconds, _ = command(instance, "worst-case")
        peer, _, values = fastest_peer(
            ConicWorstCase(instance), instance.points[:PEER_APPLICANTS], ["CLARABEL"]
        )
        error = max(
            abs(result["worst_case"][0] - value) for result, value in zip(results, values, strict=False)
        )
        yield {
            "data": name,
            "distinct values": len({result["worst_case"][0] for result in results}),
            "ms each": ratio(seconds / APPLICANTS, peer),
            "error": f"{error:.0e}",
        }


def applicants(options):
    for solver, count in (
        *(("auto", 10**power) for power in (0, 3, 4, 5)),
        ("highs", 10**4),
        ("clarabel", 200),
    ):
        instance = portfolio(fitted("adult", "default", options.seed), options.seed, count)
        _, seconds, peak = command(instance, "hinge", "--solver", solver)
        _, shared, _ = command(instance, "hinge", "--solver", solver, "--jobs", "2")
        row = {"seconds": f"{seconds:.2f}", "peak MB": f"{peak:.0f}", "seconds with 2 jobs": f"{shared:.2f}"}
        yield {"solver": solver, "applicants": count, **row}


def size(options):
    for atoms, features in ((200, 20), (200, 200), (600, 60), (2000, 20), (2000, 200)):
        instance = random_instance(options.seed, features=features, atoms=atoms, points=100, delta=0.1)
        row = {}
        for formulation in ("miqcp", "hinge"):
            results, seconds, peak = command(instance, formulation)
            row[f"{formulation} ms each"] = f"{10 * seconds:.0f} ({proved(results)} proved)"
        cost, peer = timed(ConicRecourse(instance, "hinge"), instance.points[0], "CLARABEL")
        row |= {"Clarabel s": f"{peer:.2f}", "ratio": f"**{peer * 100 / seconds:.0f}**"}
        yield {
            "atoms": atoms,
            "features": features,
            **row,
            "peak MB": f"{peak:.0f}",
            "cost error": disagreement(results, np.array([cost])),
        }


SECTIONS = {
    section.__name__: section for section in (convex, cold, evaluation, gurobi, applicants, size, exact)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--scip-applicants", type=int, default=1, help="each can take 12 minutes")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # CVXPY's remarks on accuracy; the tables show the error
    command(random_instance(), "hinge")  # fills the cache of compiled code
    for name in options.only:
        table = tabulate(list(SECTIONS[name](options)), "keys", "github", disable_numparse=True)
        print(f"## {name}\n\n{table}\n", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
