"""`hansard-tui verify SESSION`"""

import argparse

from hansard_tui.cli.opening import add_session_argument, load
from hansard_tui.cli.output import add_output_options, print_json, print_lines
from hansard_tui.integrity.verification import parse_digest, verify
from hansard_tui.present.integrity import verification_json, verification_lines


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("--live", action="store_true", help="accept writers that have not finished")
    parser.add_argument("--expect", metavar="DIGEST", help="fail unless the session still has this digest")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    expect = None if args.expect is None else parse_digest(args.expect)
    found = verify(load(args.session), live=args.live, expect=expect)
    name = args.session.rstrip("/")
    if args.json:
        print_json(verification_json(name, found))
    else:
        print_lines(verification_lines(name, found), args)
    return 0 if found.ok else 1
