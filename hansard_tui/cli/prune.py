"""`prune`: deletes old sessions from every tier of a root, or from a whole store."""

import argparse

from hansard_tui.cli.output import Progress, print_json, print_lines
from hansard_tui.cli.storage import add_change_options, settings_from, status_of
from hansard_tui.errors import HansardError
from hansard_tui.present.storage import prune_json, report_lines
from hansard_tui.rerun.store import forget_results
from hansard_tui.search import index
from hansard_tui.storage.bucket import Buckets
from hansard_tui.storage.catalog import store_url
from hansard_tui.storage.prune import FLOOR, Retention, prune_root, prune_store
from hansard_tui.storage.survey import Options, Step
from hansard_tui.text.moments import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--older-than", metavar="AGE", help="the age of a session's last event, such as 400d")
    parser.add_argument("--floor", metavar="AGE", help=f"refuse to delete anything younger (default: {FLOOR.days}d)")
    add_change_options(parser, "a folder of sessions, or the URL of a cold store")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args, args.root)
    older_than = args.older_than or settings.prune.older_than
    floor = args.floor or settings.prune.floor
    if not older_than:
        raise HansardError("say which sessions go, such as --older-than 400d")
    retention = Retention(parse_duration(older_than), parse_duration(floor) if floor else FLOOR)
    buckets = Buckets(settings)

    def forget(steps: list[Step]) -> None:
        forget_results(args.root, {step.stored.sid for step in steps})
        index.forget(args.root, {step.stored.paths.name for step in steps})
        index.forget_copies({step.stored.copy.key for step in steps if step.stored.copy and not step.keeps_archive})

    with Progress("Deleting" if args.yes else "Reading") as progress:
        options = Options(args.yes, args.include_unended, args.include_shared, progress)
        if url := store_url(args.root):
            report = prune_store(buckets.at(settings.store_at(url)), buckets, retention, options, forget)
        else:
            report = prune_root(args.root, buckets, retention, options, forget)
    if args.json:
        print_json(prune_json(report, older_than, retention.older_than))
    else:
        print_lines(report_lines(report, "deleted"), args)
    return status_of(report)
