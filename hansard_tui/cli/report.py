"""`hansard-tui report SESSION ID -o FILE`"""

import argparse
from pathlib import Path

from hansard_tui.cli.opening import add_session_argument, load
from hansard_tui.cli.output import add_output_options, print_json, print_lines, warn
from hansard_tui.present.doubts import doubt_notice
from hansard_tui.present.lines import line
from hansard_tui.report import write_report


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("id", metavar="ID", help="the action or other event to report on; a unique prefix will do")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="a .md or .html file to write")
    parser.add_argument("--raw", action="store_true", help="ignore corrections")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    session = load(args.session)
    event = session.find(args.id)
    checked = write_report(session.view(raw=args.raw), event, args.output)
    if checked.problems:
        warn(f"the report notes this: {doubt_notice(checked.problems)}")
    if args.json:
        print_json({"path": str(args.output), "id": event.id, "digest": checked.digest, "ok": checked.ok})
    else:
        print_lines([line(f"Wrote {args.output}")], args)
    return 0
