"""`hansard-tui diff A B [--in PATH]`"""

import argparse
import os
import sys
from pathlib import Path

from hansard_tui.cli.output import add_output_options, print_json, print_lines
from hansard_tui.errors import HansardError
from hansard_tui.present.comparison import comparison_json, comparison_lines
from hansard_tui.present.folds import unfolded
from hansard_tui.revisions.compare import Side, compare, text_side

MAX_FILE_BYTES = 16 * 1024 * 1024
_WIDE_COLUMNS = 140


def configure(parser: argparse.ArgumentParser) -> None:
    named = "a text file; with --in, also a revision (hash or name) or the id of a model call or action"
    parser.add_argument("old", metavar="A", help=named)
    parser.add_argument("new", metavar="B", help="what to compare it with")
    parser.add_argument("--in", dest="path", type=Path, metavar="PATH", help="the session or root to look in")
    parser.add_argument("--full", action="store_true", help="print what is unchanged too")
    parser.add_argument(
        "--side-by-side",
        action=argparse.BooleanOptionalAction,
        help=f"in two columns (the default on a terminal of {_WIDE_COLUMNS} columns or more)",
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    words = [args.old, args.new]
    found: list[Side | None] = [None, None]
    if args.path:  # two files need none of the session engine
        from hansard_tui.cli.opening import each_session
        from hansard_tui.revisions.operands import find_sides

        found = find_sides(words, each_session(args.path))
    comparison = compare(*(side or _file_side(word, args.path) for word, side in zip(words, found, strict=True)))
    if args.json:
        print_json(comparison_json(comparison))
    else:
        wide = args.side_by_side
        if wide is None:
            wide = sys.stdout.isatty() and os.get_terminal_size().columns >= _WIDE_COLUMNS
        lines = comparison_lines(comparison, wide)
        print_lines(unfolded(lines) if args.full else lines, args)
    return 1 if comparison.differences else 0


def _file_side(word: str, searched: Path | None) -> Side:
    try:
        with Path(word).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        if searched:
            raise HansardError(f"{word!r} is no file, and no revision, model call or action in {searched}") from None
        raise HansardError(f"{word!r} is no file; to compare revisions or model calls, add --in PATH") from None
    if len(data) > MAX_FILE_BYTES:
        raise HansardError(f"{word} is over {MAX_FILE_BYTES >> 20} MB, the most that can be compared")
    try:
        return text_side(word, data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise HansardError(f"{word} is not UTF-8 text") from None
