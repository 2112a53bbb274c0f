"""`prune`: deletes old sessions from every tier."""

import argparse

from hansard_tui.cli.output import Progress, print_json, print_lines
from hansard_tui.cli.storage import add_change_options, settings_from, status_of
from hansard_tui.errors import HansardError
from hansard_tui.present.storage import prune_json, report_lines
from hansard_tui.search.index import forget
from hansard_tui.storage.prune import FLOOR, prune
from hansard_tui.text.moments import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--older-than", metavar="AGE", help="the age of a session's last event, such as 400d")
    parser.add_argument("--floor", metavar="AGE", help=f"refuse to delete anything younger (default: {FLOOR.days}d)")
    add_change_options(parser)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    older_than, floor = args.older_than or settings.prune.older_than, args.floor or settings.prune.floor
    if not older_than:
        raise HansardError("say which sessions go, such as --older-than 400d")
    threshold = parse_duration(older_than)
    with Progress("Deleting" if args.yes else "Reading") as progress:
        report = prune(
            args.root,
            settings,
            older_than=threshold,
            floor=parse_duration(floor) if floor else FLOOR,
            apply=args.yes,
            include_unended=args.include_unended,
            on_progress=progress,
            forget=forget,
        )
    if args.json:
        print_json(prune_json(report, older_than, threshold))
    else:
        print_lines(report_lines(report, "deleted"), args)
    return status_of(report)
