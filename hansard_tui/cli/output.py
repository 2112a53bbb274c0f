"""How commands print: JSON, styled lines, warnings and progress."""

import argparse
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from hansard_tui.log.decode import dumps
from hansard_tui.present.lines import Line
from hansard_tui.present.safe import escape_in_json, safe, safe_line
from hansard_tui.present.terminal import Painter

_PROGRESS_DELAY_S = 0.4
_PROGRESS_INTERVAL_S = 0.1
_BAR_CELLS = 24


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--no-color", action="store_true", help="print no colours (NO_COLOR does the same)")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")


def encoded(text: str) -> bytes:
    return text.encode(sys.stdout.encoding, "backslashreplace")


def write(text: str | bytes) -> bool:
    """False if the reader has gone. That is no error, and must not change the exit status: `verify | head`."""
    data = text if isinstance(text, bytes) else encoded(text)
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True


def as_json(value: Any, indent: int = 2) -> bytes:
    """In UTF-8, whatever the locale says. With `indent` 0, on one line."""
    data = dumps(value)
    with suppress(ValueError):  # it cannot lay out lone surrogates
        data = msgspec.json.format(data, indent=indent) if indent else data
    return escape_in_json(data)


def print_json(value: Any, indent: int = 2) -> bool:
    return write(as_json(value, indent) + b"\n")


def painter_for(args: argparse.Namespace) -> Painter:
    """Wrapped and coloured on a terminal; one row for each line in a pipe."""
    terminal = sys.stdout.isatty()
    return Painter(
        width=(os.get_terminal_size().columns or None) if terminal else None,
        colour=terminal and not args.no_color and not os.environ.get("NO_COLOR"),
        ascii_only=args.ascii or "utf" not in sys.stdout.encoding.lower(),
    )


def print_lines(lines: Iterable[Line], args: argparse.Namespace, painter: Painter | None = None) -> bool:
    return all(map(write, (painter or painter_for(args)).paint(lines)))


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
