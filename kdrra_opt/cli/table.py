"""The options for a user's own table, and ``kdrra solve --data``."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from kdrra_opt.cli import options
from kdrra_opt.core.errors import InputError, unknown_name

if TYPE_CHECKING:
    import pandas as pd

    from kdrra_opt.advisor import Advice, RobustRecourse
    from kdrra_opt.advisor.files import TableFiles
    from kdrra_opt.core.settings import Settings

_MOST_EXPLAINED = 20
_FIRST_PART, _PART_SECONDS = 8, 10.0


def add_data_arguments(parser: ArgumentParser) -> Any:
    """The table, its model and its rules. Returns the group, for a subcommand's own options."""
    group = parser.add_argument_group("your own table")
    group.add_argument("--data", metavar="FILE", help="training rows: CSV, TSV, Excel or Parquet")
    group.add_argument("--target", metavar="COLUMN", help="the column of labels")
    group.add_argument("--desired", metavar="VALUE", help="the label that applicants want")
    group.add_argument("--rules", metavar="FILE", help="a TOML file; kdrra rules prints one to edit")
    group.add_argument("--model", metavar="FILE", help="a skops file (default: logistic regression)")
    group.add_argument("--threshold", type=float, metavar="P", help="accept at this probability")
    group.add_argument("--id", metavar="COLUMN", help="the column that names each row (default: detected)")
    columns: Any = {"action": "extend", "nargs": "+", "default": [], "metavar": "COLUMN"}
    group.add_argument("--features", **columns, help="the default model's features (default: all others)")
    group.add_argument("--ignore", **columns, help="columns that are no features")
    group.add_argument("--decimal", choices=("point", "comma"), help="how to read 1.234 where it is unclear")
    group.add_argument(
        "--encoding", metavar="NAME", help="of text tables, such as cp1251 (default: detected)"
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--trust", action="append", default=[], metavar="TYPE", help="a type --model may hold")
    group.add_argument(
        "--allow-pickle", action="store_true", help="let --model be a pickle, which can run code"
    )
    return group


def add_applicant_arguments(parser: ArgumentParser) -> Any:
    group = add_data_arguments(parser)
    group.add_argument("--applicants", metavar="FILE", help="default: the table's rejected rows")
    group.add_argument("--recent", metavar="FILE", help="labelled rows from after a shift")
    group.add_argument("--groups", metavar="COLUMN", help="one shift for each group of training rows")
    group.add_argument("--periods", metavar="COLUMN", help="the same, for groups that have an order")
    return group


def add_table_arguments(parser: ArgumentParser) -> None:
    group = add_applicant_arguments(parser)
    group.add_argument("--alternatives", type=int, metavar="N", help="up to N different options for each")
    group.add_argument("--explain", action="store_true", help="say why applicants have no advice")
    group.add_argument("--tradeoff", metavar="FILE", help="a page of the first applicant's cost against risk")


def load_problem(
    arguments: Namespace, labels: Collection[str] = (), ignore: Collection[str] = ()
) -> TableFiles:
    """The files that the options name. ``labels`` are columns to keep; ``ignore`` are no features."""
    for name in ("data", "target"):
        if getattr(arguments, name) is None:
            raise InputError(f"--{name} is needed: give --data FILE --target COLUMN --desired VALUE")
    from kdrra_opt.advisor.files import TableFiles
    from kdrra_opt.classifiers.defaults import load_model

    saved = arguments.model
    problem = TableFiles(
        arguments.data,
        arguments.target,
        arguments.desired,
        model=None if saved is None else load_model(Path(saved), arguments.trust, arguments.allow_pickle),
        rules=arguments.rules,
        identifier=arguments.id,
        chosen=arguments.features,
        ignore=[*arguments.ignore, *ignore],
        labels=labels,
        decimal={"point": ".", "comma": ","}.get(arguments.decimal),
        sheet=arguments.sheet,
        encoding=arguments.encoding,
    )
    for note in problem.notes:
        print(f"kdrra: {note}", file=sys.stderr)
    return problem


def advisor_from(arguments: Namespace, settings: Settings, problem: TableFiles) -> RobustRecourse:
    """The estimator that the options describe, not yet fitted."""
    from kdrra_opt.advisor import RobustRecourse

    own = options.given(arguments, "method", "threshold", "delta", "radius", "gamma", "jobs")
    shifts = options.shift_options(arguments)
    return RobustRecourse(
        problem.model,
        problem.desired,
        rules=problem.rules,
        shifts={name: shifts[name] for name in shifts.keys() - {"seed", *own}},
        settings=settings,
        progress=True,
        random_state=arguments.seed,
        **own,
    )


def prepare(
    arguments: Namespace, settings: Settings, labels: Collection[str] = (), progress: bool = True
) -> tuple[TableFiles, RobustRecourse, pd.DataFrame]:
    """The files, the fitted advisor, and the people: the applicants' file, or else the whole table."""
    period = list(options.given(arguments, "groups", "periods").values())
    in_table = list(labels) if arguments.applicants is None else []
    problem = load_problem(arguments, [*period, *in_table], period)
    people = problem.X if arguments.applicants is None else problem.read(arguments.applicants, list(labels))
    if arguments.id is not None and people.index.name != arguments.id:
        raise unknown_name("column for --id:", arguments.id, [*people, *filter(None, people.index.names)])
    known = [str(label) for label in people.index] if problem.rules["applicants"] else []
    for label in problem.rules["applicants"].keys() - set(known):
        raise unknown_name("applicant in the rules:", label, known)
    recent = None if arguments.recent is None else problem.read_labelled(arguments.recent)
    advisor = advisor_from(arguments, settings, problem).set_params(progress=progress)
    advisor.fit(problem.X, problem.y, recent=recent, groups=arguments.groups, periods=arguments.periods)
    return problem, advisor, people


def show(text: object) -> None:
    """Print without the control characters that a table's own text could send to the terminal."""
    print("".join(sign if sign.isprintable() or sign == "\n" else " " for sign in str(text)))


def solve_table(arguments: Namespace, settings: Settings) -> None:
    from kdrra_opt.core.validation import as_count

    options.check_outputs(arguments, out=(".csv", ".json"), tradeoff=(".html",))
    limit = None if arguments.limit is None else as_count(arguments.limit, "limit")
    _, advisor, people = prepare(arguments, settings, progress=False)
    if arguments.applicants is None:
        people = people[~advisor.task_.decision.accepts(people)]
    people = people.iloc[:limit]
    advice = _advise(advisor, people, arguments)
    if arguments.out is not None:
        advice.write(arguments.out)
    counts = ", ".join(
        f"{count:,} {status}" for status, count in advice.summary["status"].value_counts().items()
    )
    show(f"{arguments.applicants or arguments.data}: {len(people):,} applicants")
    show(f"\n{advice}\n\n{counts}")
    print(advisor.certificate_text())
    if arguments.rules is None:
        frozen = [str(one.column.name) for one in advisor.rule_set_.features if one.frozen]
        save = f" but {', '.join(frozen)}" if frozen else ""
        show(f"Without --rules, advice may change any column{save}. kdrra rules prints a file to start from.")
    stuck = advice.applicants[advice.summary["status"].isin(["infeasible", "no-solution"]).to_numpy()]
    if len(stuck) and not arguments.explain:
        print("--explain gives those without advice their least risk, and the rules to relax.")
    for row in range(min(len(stuck), _MOST_EXPLAINED) * arguments.explain):
        one = stuck.iloc[[row]].set_axis(stuck.index.get_level_values(0)[[row]])
        show(f"\nApplicant {one.index[0]}:\n{advisor.explain(one)}")
    if arguments.tradeoff is not None:
        advisor.tradeoff(people.iloc[:1]).write_report(arguments.tradeoff)


def _advise(advisor: RobustRecourse, people: pd.DataFrame, arguments: Namespace) -> Advice:
    """A batch that stops early keeps its finished answers, but never in place of a whole file."""
    from tqdm import tqdm

    from kdrra_opt.advisor import Advice

    if people.empty:
        return advisor.recourse(people)
    parts: list[Advice] = []
    try:
        with tqdm(total=len(people), unit=" applicants", delay=2, leave=False, disable=None) as bar:
            for part in _parts(advisor, people, arguments.alternatives):
                parts.append(part)
                bar.update(1 if arguments.alternatives else len(part))
    except BaseException:
        if parts and arguments.out is not None:
            partial = Path(arguments.out).with_suffix(f".partial{Path(arguments.out).suffix}")
            Advice.joined(parts).write(partial)
            print(f"The first {sum(map(len, parts)):,} results are in {partial}.")
        raise
    return Advice.joined(parts)


def _parts(advisor: RobustRecourse, people: pd.DataFrame, alternatives: int | None) -> Iterator[Advice]:
    """Advice in order. Parts double until one takes a while, since each has a fixed cost too."""
    import pandas as pd

    from kdrra_opt.advisor import Advice

    if alternatives is not None:
        for row, label in enumerate(people.index):
            part = advisor.options(people.iloc[[row]], alternatives)
            index = pd.MultiIndex.from_product(
                [[label], part.summary.index], names=[people.index.name, "option"]
            )
            yield Advice.joined([part], index)
        return
    done, size = 0, _FIRST_PART * advisor.jobs
    while done < len(people):
        start = perf_counter()
        yield advisor.recourse(people.iloc[done : done + size])
        done += size
        size *= 2 if perf_counter() - start < _PART_SECONDS else 1
