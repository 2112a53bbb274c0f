"""`hold`: keeps a session from `prune`, whoever runs it."""

import argparse
from pathlib import Path

from hansard_tui.cli.output import print_json, print_lines
from hansard_tui.cli.storage import add_storage_options, settings_from
from hansard_tui.errors import HansardError
from hansard_tui.present.storage import holds_json, holds_lines
from hansard_tui.storage.bucket import Buckets
from hansard_tui.storage.holds import SessionHolds


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", type=Path, help="ROOT/SID in any tier, or URL/SID")
    parser.add_argument("--reason", metavar="TEXT", default="", help="why it is held; prune shows it")
    parser.add_argument("--release", action="store_true", help="remove its holds, whoever placed them")
    add_storage_options(parser, "the store that a cold session lies in")


def run(args: argparse.Namespace) -> int:
    if args.release and args.reason:
        raise HansardError("--release removes every hold, and takes no --reason")
    holds = SessionHolds.at(args.session, Buckets(settings_from(args, args.session.parent)))
    released = []
    if args.release:
        released = holds.release()
    else:
        holds.add(args.reason)
    left = list(holds.read().values())
    if args.json:
        print_json(holds_json(holds.sid, left, released))
    else:
        print_lines(holds_lines(holds.sid, left, released), args)
    return 1 if args.release and left else 0
