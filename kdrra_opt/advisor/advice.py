"""Advice for a batch, in the user's own terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from kdrra_opt.core.result import Result, Status
from kdrra_opt.core.result_files import check_results_path, write_results
from kdrra_opt.core.validation import Floats
from kdrra_opt.reports.escaping import csv_text
from kdrra_opt.reports.files import write_file
from kdrra_opt.rules import RuleSet

_ROWS_SHOWN = 20
_WITHOUT_CHANGES = {
    Status.ACCEPTED: "No change is needed.",
    Status.OPTIMAL: "The application was evaluated as it stands.",
    Status.INFEASIBLE: "No change that the rules allow meets the requirements.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """``actions`` has the index, columns and dtypes of ``applicants``; a row without advice is unchanged.

    ``summary`` has a row for each applicant. ``changes`` has one for each changed value, with the
    applicant's label as its index and their position as ``row``. ``results`` are in the encoding's space.
    """

    applicants: pd.DataFrame
    actions: pd.DataFrame
    summary: pd.DataFrame
    changes: pd.DataFrame
    results: Sequence[Result]

    @classmethod
    def of(
        cls,
        applicants: pd.DataFrame,
        actions: pd.DataFrame,
        results: Sequence[Result],
        rules: RuleSet,
        before: Floats,
        after: Floats,
        details: Sequence[str] = (),
    ) -> "Advice":
        changed = np.abs(after - before) > 0
        rows, places = np.nonzero(changed)
        names = [column.name for column in rules.encoding.columns]

        def cells(table: pd.DataFrame) -> Any:
            picked = np.empty(len(rows), dtype=object)
            for place in np.unique(places):
                picked[places == place] = _exact(table[names[place]].iloc[rows[places == place]])
            return pd.array(picked, dtype=object)

        changes = {
            "row": rows,
            "column": [names[place] for place in places],
            "before": cells(applicants),
            "after": cells(actions),
            "cost": rules.costs(before, after)[rows, places],
            "numeric": np.array([not column.levels for column in rules.encoding.columns])[places],
        }
        summary = {
            "status": [one.status.value for one in results],
            "cost": np.array([one.cost for one in results], dtype=float),
            "bound": np.array([one.bound for one in results], dtype=float),
            "worst_case": np.array([max(one.worst_case or [np.nan]) for one in results]),
            **{name: [one.details.get(name) for one in results] for name in details},
            "changes": changed.sum(axis=1),
            **{
                name: [getattr(one, name) for one in results]
                for name in ("solver", "algorithm", "seconds", "message")
            },
        }
        frames = pd.DataFrame(summary, applicants.index), pd.DataFrame(changes, applicants.index[rows])
        return cls(applicants, actions, *frames, results)

    @classmethod
    def joined(cls, parts: Sequence["Advice"], index: pd.Index | None = None) -> "Advice":
        """The rows of several batches, under their own labels or a new index."""
        if index is None:
            index = parts[0].summary.index.append([one.summary.index for one in parts[1:]])
        starts = np.cumsum([0, *map(len, parts)])
        changes = pd.concat(
            [one.changes.assign(row=one.changes["row"] + starts[i]) for i, one in enumerate(parts)]
        )
        frames = [
            pd.concat([getattr(one, name) for one in parts]).set_axis(index)
            for name in ("applicants", "actions", "summary")
        ]
        results = [result for one in parts for result in one.results]
        return cls(frames[0], frames[1], frames[2], changes.set_axis(index[changes["row"]]), results)

    @property
    def found(self) -> pd.Series:
        """Whether each applicant has checked advice, or needs none."""
        return pd.Series([one.status.found for one in self.results], self.summary.index, bool, "found")

    @cached_property
    def sentences(self) -> pd.Series:
        """What to tell each applicant. New values are written in full, as they were checked."""
        steps: list[list[str]] = [[] for _ in self.results]
        for change in self.changes.itertuples(index=False):
            verb = ("raise" if change.after > change.before else "lower") if change.numeric else "change"
            name = change.column if isinstance(change.column, str) else f"column {change.column}"
            before = float(f"{change.before:.10g}") if isinstance(change.before, float) else change.before
            steps[change.row].append(f"{verb} {name} from {_spoken(before)} to {_spoken(change.after)}")
        sentences = [
            _sentence(own) if own else _WITHOUT_CHANGES.get(result.status, "No advice was found.")
            for own, result in zip(steps, self.results, strict=True)
        ]
        return pd.Series(sentences, self.summary.index, str, "advice")

    def overview(self) -> pd.DataFrame:
        """Status, cost, worst case and sentence side by side."""
        return self.summary[["status", "cost", "worst_case"]].assign(advice=self.sentences.array)

    def write(self, path: str | Path) -> None:
        """Save as ``.csv`` or ``.json``. A CSV puts x_ before a column that has a result's name."""
        check_results_path(path)
        (self._write_json if Path(path).suffix.lower() == ".json" else self._write_csv)(path)

    def _write_json(self, path: str | Path) -> None:
        rows = zip(*(_exact(column) for _, column in self.actions.items()), strict=True)
        results = []
        for one, row, label, sentence in zip(
            self.results, rows, self.actions.index, self.sentences, strict=True
        ):
            values: Any = list(map(_plain, row)) if one.status.found else None
            results.append(replace(one, x=values, details={"applicant": _plain(label), "advice": sentence}))
        write_results(results, path, [str(name) for name in self.actions])

    def _write_csv(self, path: str | Path) -> None:
        index = self.summary.index
        table = self.summary.assign(advice=self.sentences.array)
        table = table.rename_axis([index.names[0] or "point", *index.names[1:]]).reset_index(
            allow_duplicates=True
        )
        values = self.actions.drop(columns=index.names, errors="ignore").reset_index(drop=True)
        values = values.rename(columns=lambda name: f"x_{name}" if name in table else name)
        write_file(path, csv_text(pd.concat([table, values], axis=1)))

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return self._shown("simple") + self._rest()

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self._shown("html")}{self._rest()}</div>'

    def _shown(self, form: str) -> str:
        rows = [
            [
                _label(label),
                status,
                "" if math.isnan(cost) else f"{cost:.4g}",
                risk_text(risk),
                f"{sentence} {one.message}",
            ]
            for (label, status, cost, risk, sentence), one in zip(
                self.overview().head(_ROWS_SHOWN).itertuples(), self.results, strict=False
            )
        ]
        header = [", ".join(str(name or "applicant") for name in self.summary.index.names), "status", "cost"]
        return str(tabulate(rows, [*header, "worst case", "advice"], form, disable_numparse=True))

    def _rest(self) -> str:
        return f"\n... and {len(self) - _ROWS_SHOWN:,} more" if len(self) > _ROWS_SHOWN else ""


def _spoken(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,}".removesuffix(".0") if abs(value) >= 10_000 else str(value).removesuffix(".0")


def risk_text(risk: float) -> str:
    """A bound to four decimals, never rounded down."""
    return "" if math.isnan(risk) else f"{math.ceil(round(risk * 1e4, 6)) / 1e4:.4f}"


def _exact(cells: pd.Series) -> list[Any]:
    # The shortest decimal of a float32 reads back as the same float32.
    return [float(str(cell)) for cell in cells.to_numpy()] if cells.dtype == np.float32 else cells.tolist()


def _sentence(steps: list[str]) -> str:
    text = " and ".join(filter(None, [", ".join(steps[:-1]), steps[-1]]))
    return f"{text[0].upper()}{text[1:]}."


def _label(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _plain(cell: Any) -> Any:
    if pd.isna(cell) is True:
        return None
    return cell if isinstance(cell, int | float | str | tuple | np.number) else str(cell)
