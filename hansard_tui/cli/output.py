"""How commands print: JSON, styled lines, warnings and progress."""

import argparse
import os
import sys
import time
from collections.abc import Iterable
from typing import Any

import msgspec

from hansard_tui.log.decode import dumps
from hansard_tui.present.lines import Line
from hansard_tui.present.safe import safe, safe_line

_PROGRESS_DELAY_S = 0.4
_PROGRESS_INTERVAL_S = 0.1
_BAR_CELLS = 24


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--no-color", action="store_true", help="print no colours (NO_COLOR does the same)")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")


def write(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.buffer.flush()


def json_text(value: Any, indent: int = 2) -> str:
    """JSON in ASCII, so that a log's control characters cannot reach a terminal through it."""
    import json

    try:
        text = msgspec.json.format(dumps(value), indent=indent).decode()
    except ValueError:  # lone surrogates
        text = dumps(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    import re

    return re.sub("[^\x00-\x7e]+", lambda run: json.dumps(run[0])[1:-1], text)


def print_json(value: Any) -> None:
    write(json_text(value) + "\n")


def print_lines(lines: Iterable[Line], args: argparse.Namespace) -> None:
    """Wrapped and coloured on a terminal; one row for each line in a pipe."""
    from hansard_tui.present.terminal import Painter

    terminal = sys.stdout.isatty()
    painter = Painter(
        width=(os.get_terminal_size().columns or None) if terminal else None,
        colour=terminal and not args.no_color and not os.environ.get("NO_COLOR"),
        ascii_only=args.ascii or "utf" not in sys.stdout.encoding.lower(),
    )
    for text in painter.paint(lines):
        write(text)


def warn(message: str) -> None:
    print(f"hansard-tui: {safe(message)}", file=sys.stderr)


class Progress:
    """A bar on stderr, drawn only on a terminal and only once the work has proved slow."""

    def __init__(self, label: str) -> None:
        self._label = safe_line(label)
        self._next_draw = time.monotonic() + _PROGRESS_DELAY_S if sys.stderr.isatty() else float("inf")
        self._drawn = False

    def __enter__(self) -> "Progress":
        return self

    def __call__(self, fraction: float, detail: str = "") -> None:
        if time.monotonic() >= self._next_draw:
            self._next_draw, self._drawn = time.monotonic() + _PROGRESS_INTERVAL_S, True
            bar = ("#" * round(fraction * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
            print(f"\r{self._label} [{bar}] {fraction:.0%} {safe_line(detail)}\x1b[K", end="", file=sys.stderr)

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
