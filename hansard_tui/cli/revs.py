"""`hansard-tui revs PATH`"""

import argparse
from pathlib import Path

from hansard_tui.cli.opening import each_session
from hansard_tui.cli.output import add_output_options, print_json, print_lines
from hansard_tui.present.lines import line
from hansard_tui.present.revisions import not_recorded_lines, revision_json, revision_table
from hansard_tui.revisions.uses import merged, revisions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a session, a root or another tool's log")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    found = []
    sessions = calls = 0
    unreadable: dict[str, str] = {}
    for session in each_session(args.path, unreadable):
        found += revisions(session.view(), usage=True)
        sessions, calls = sessions + 1, calls + len(session.view().calls())
    uses = merged(found)
    if args.json:
        report = {"revs": list(map(revision_json, uses))}
        if unreadable:
            report["unreadable"] = [{"name": name, "reason": reason} for name, reason in unreadable.items()]
        print_json(report)
    elif uses:
        print_lines(revision_table(uses, with_sessions=sessions > 1), args)
    elif unreadable:
        print_lines([line("No revisions in what could be read.")], args)
    elif calls:
        print_lines([line("Not recorded. No model call here names a prompt revision.")], args)
    else:
        print_lines(not_recorded_lines("there are no revisions to list"), args)
    return 1 if unreadable else 0
