"""`tier`: moves old sessions to one compressed file each, and then to object storage."""

import argparse

from hansard_tui.cli.output import Progress, print_json, print_lines
from hansard_tui.cli.storage import add_change_options, settings_from, status_of
from hansard_tui.present.storage import report_lines, tier_json
from hansard_tui.search.index import note_upload, restamp
from hansard_tui.storage.survey import Options
from hansard_tui.storage.tier import tier
from hansard_tui.text.moments import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--warm-after", metavar="AGE", help="pack sessions whose last event is this old, such as 3d")
    parser.add_argument("--cold-after", metavar="AGE", help="upload sessions whose last event is this old, such as 90d")
    add_change_options(parser, "a folder of sessions")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args, args.root)
    warm = args.warm_after or settings.tier.warm_after
    cold = args.cold_after or settings.tier.cold_after
    with Progress("Moving" if args.yes else "Reading") as progress:
        report = tier(
            args.root,
            settings,
            Options(args.yes, args.include_unended, args.include_shared, progress),
            warm_after=parse_duration(warm) if warm else None,
            cold_after=parse_duration(cold) if cold else None,
            on_upload=note_upload,
            on_packed=restamp,
        )
    if args.json:
        print_json(tier_json(report))
    else:
        print_lines(report_lines(report, "moved"), args)
    return status_of(report)
