"""``kdrra audit``: certify advice from any source, or measure who in a population has recourse."""

from argparse import ArgumentParser, Namespace

from kdrra_opt.cli import options, table

_ROWS_SHOWN = 40


def add_arguments(parser: ArgumentParser) -> None:
    table.add_applicant_arguments(parser)
    group = parser.add_argument_group("audit")
    subject = group.add_mutually_exclusive_group()
    subject.add_argument("--actions", metavar="FILE", help="advice to judge: the applicants' new values")
    subject.add_argument("--by", metavar="COLUMN", help="without --actions: compare these groups")
    group.add_argument("--limit", type=int, metavar="N", help="only the first N people")
    group.add_argument("--out", metavar="FILE", help="the table of results, as .csv")
    group.add_argument("--report", metavar="FILE", help="a page, as .html")
    options.add_ball_arguments(parser)
    options.add_model_arguments(parser)
    options.add_solver_arguments(parser)


def run(arguments: Namespace) -> None:
    from kdrra_opt.core.validation import as_count

    options.check_outputs(arguments, out=(".csv",), report=(".html",))
    limit = None if arguments.limit is None else as_count(arguments.limit, "limit")

    from kdrra_opt.reports.audit import actions_report, population_report
    from kdrra_opt.reports.escaping import csv_text
    from kdrra_opt.reports.files import write_file

    by = list(options.given(arguments, "by").values())
    problem, advisor, people = table.prepare(arguments, options.settings_from(arguments), by)
    promise = advisor.certificate_text()
    if arguments.actions is None:
        audit = advisor.audit_population(people.iloc[:limit], arguments.by)
        rows, report = audit.groups, population_report(audit.groups, audit.advice.changes, promise)
        table.show(audit)
    else:
        actions = problem.read_actions(arguments.actions, people)
        if arguments.applicants is None and actions.index.name is None and len(actions) != len(people):
            people = people[~advisor.task_.decision.accepts(people)]
        if actions.index.name is None and len(actions) == len(people.iloc[:limit]):
            people = people.iloc[:limit]
        rows = advisor.audit(people, actions).iloc[:limit]
        rows = rows.rename_axis(rows.index.name or "point")
        report = actions_report(rows, advisor.route_.delta, promise)
        table.show(rows.to_string(max_rows=_ROWS_SHOWN, float_format="{:.4f}".format, na_rep=""))
        print(f"\n{rows['certified'].sum():,} of {len(rows):,} actions are certified.")
    print(*report.introduction)
    if arguments.out is not None:
        write_file(arguments.out, csv_text(rows.reset_index(allow_duplicates=True)))
    if arguments.report is not None:
        from kdrra_opt.reports.writing import write_report

        write_report(report, arguments.report)
