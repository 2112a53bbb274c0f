"""Looks things up in what a session's writers, this one or others, have recorded so far."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hansard_tui.log.events import Record
from hansard_tui.log.segment import readable_records

_BLOCK_BYTES = 64 * 1024


def segment_names(folder: Path) -> list[str]:
    """Newest first, since a writer's id starts with the time."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - a path for each of thousands costs more than the listing
    except OSError:
        return []
    return sorted((name for name in names if name.endswith(".jsonl") and not name.startswith(".")), reverse=True)


def records_with(folder: Path, text: str, segments: int | None = None) -> Iterator[Record]:
    """The events that hold `text` as a whole key or value, latest first, from that many of the newest segments."""
    wanted = f'"{text}"'.encode(errors="replace")
    for name in segment_names(folder)[:segments]:
        with suppress(OSError):
            yield from readable_records(_lines_with(folder / name, wanted))


def _lines_with(path: Path, wanted: bytes) -> Iterator[bytes]:
    """Reads backwards: what is wanted is nearly always recent."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        end, cut_line = file.seek(0, os.SEEK_END), b""
        while end:
            start = file.seek(max(0, end - max(_BLOCK_BYTES, len(cut_line))))
            block = file.read(end - start) + cut_line
            if start:
                cut_line, _, block = block.partition(b"\n")
            if wanted in block:
                yield from (line for line in reversed(block.split(b"\n")) if wanted in line)
            end = start
