"""A batch's results as text for the terminal."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from tabulate import tabulate

from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance

_ROWS_SHOWN = 20
_CHANGES_SHOWN = 12


def describe(
    source: str, instance: Instance, settings: Settings, results: Sequence[Result], out: str | None
) -> str:
    radii = ", ".join(f"{ball.radius:.3g}" for ball in instance.balls)
    atoms = sum(len(ball.atoms) for ball in instance.balls)
    lines = [f"{source}: {len(results):,} applicants, {instance.dimension} features, {atoms} future models"]
    if not results:
        return lines[0]
    method = f"{settings.baseline or settings.formulation} by {results[0].solver} ({results[0].algorithm})"
    names = [_printable(name) for name in instance.names] or [f"x[{j}]" for j in range(instance.dimension)]
    rows = [
        _row(index, instance.points[index], result, names)
        for index, result in enumerate(results[:_ROWS_SHOWN])
    ]
    headers = ["applicant", "status", "cost", "worst case", "what to change"]
    lines += [
        f"{method}, delta = {instance.delta:g}, radius = {radii}",
        "",
        tabulate(rows, headers, disable_numparse=True),
    ]
    if len(results) > _ROWS_SHOWN:
        lines.append(
            f"... and {len(results) - _ROWS_SHOWN:,} more" + ("" if out else "; --out FILE saves them all")
        )
    counts = Counter(result.status.value for result in results)
    lines += [
        "",
        ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        + (f"; saved in {out}" if out else ""),
        f"Certificate: no distribution on these {atoms} models within MMD {radii} of the samples",
        "rejects an action with a probability above its worst case. It says nothing of other models.",
        "Values here are rounded; the certificate is for the full digits that --out writes.",
    ]
    return "\n".join(lines)


def _row(index: int, point: Floats, result: Result, names: Sequence[str]) -> list[object]:
    if result.x is None or result.worst_case is None:
        return [index, result.status, "", "", result.message]
    changed = np.flatnonzero(result.x != point)
    changes = [f"{names[j]}: {_number(point[j])} -> {_number(result.x[j])}" for j in changed[:_CHANGES_SHOWN]]
    if len(changed) > _CHANGES_SHOWN:
        changes.append(f"and {len(changed) - _CHANGES_SHOWN} more")
    rounded_up = [math.ceil(round(bound * 1e4, 6)) / 1e4 for bound in result.worst_case]
    worst = ", ".join(f"{bound:.4f}" for bound in rounded_up)
    return [index, result.status, f"{result.cost:.4f}", worst, "\n".join(changes) or "nothing"]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.5g}"


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)
