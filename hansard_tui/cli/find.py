"""`find`: every decision that touched a customer, across all the sessions of a root."""

import argparse
import sys

from hansard_tui.cli.output import Progress, print_json, print_lines, warn
from hansard_tui.cli.storage import add_storage_options, settings_from
from hansard_tui.errors import HansardError
from hansard_tui.present.find import doubts, found_json, found_lines, next_step
from hansard_tui.present.labels import LABELS
from hansard_tui.present.safe import safe_line
from hansard_tui.search.find import find


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", metavar="ROOT", help="a folder of sessions, or the URL of a cold store")
    parser.add_argument(
        "terms",
        metavar="TERM",
        nargs="+",
        help="customer_id=41822, user=amara, tool=refund, rev=HASH_OR_NAME, model=NAME, since=30d, "
        "until=2026-11-04, a word or a 'quoted phrase'; all must hold",
    )
    parser.add_argument("--limit", metavar="N", type=int, help="list only the newest N matches")
    add_storage_options(parser, "also search all that this cold store holds, from any host")


def run(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise HansardError("--limit must be at least 1")
    settings = settings_from(args, args.root)
    with Progress("Searching") as progress:
        found = find(
            args.root,
            args.terms,
            labels=LABELS,
            limit=args.limit,
            on_progress=progress,
            settings=settings,
            whole_store=args.cold,
            processes=True,
        )
    if args.json:
        print_json(found_json(found))
    else:
        print_lines(found_lines(found), args)
        if sys.stdout.isatty() and (hint := next_step(found, args.terms)):
            warn(safe_line(hint))
    for doubt in doubts(found):
        warn(doubt)
    return 1 if found.unsearched else 0
