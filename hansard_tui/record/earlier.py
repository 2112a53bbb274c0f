"""Looks things up in what a session's writers, this one or others, have recorded so far."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hansard_tui.log.events import REQUEST, Record
from hansard_tui.log.objects import is_ref
from hansard_tui.log.segment import first_record, readable_records
from hansard_tui.log.tail import last_lines

_BLOCK_BYTES = 64 * 1024
_TAIL_BYTES = 256 * 1024
_RECENT_SEGMENTS = 64
_NOTED_AT_START = 3


def segment_names(folder: Path) -> list[str]:
    """Newest first, since a writer's id starts with the time."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - a path for each of thousands costs more than the listing
    except OSError:
        return []
    return sorted((name for name in names if name.endswith(".jsonl") and not name.startswith(".")), reverse=True)


class OtherWriters:
    """Finds the writers that a segment should name, so that a copy which lacks one of their files can be told."""

    def __init__(self, folder: Path, sid: str, own_name: str) -> None:
        self._folder = folder
        self._sid = sid
        # Older ones were named by those that followed them. To name all would make a reopened session quadratic.
        earlier = [name for name in segment_names(folder) if name != own_name]
        self._dealt_with = {own_name, *earlier[_NOTED_AT_START:]}

    def new(self) -> list[str]:
        writers = []
        for name in segment_names(self._folder):
            if name in self._dealt_with or not (self._folder / name).is_file():
                continue
            if first := first_record(self._folder / name):
                self._dealt_with.add(name)
                if first["sid"] == self._sid:
                    writers.append(first["w"])
        return writers


def latest_requests(folder: Path, count: int) -> list[str]:
    """References to the bodies of the last requests, newest first."""
    refs: list[str] = []
    for name in segment_names(folder)[:_RECENT_SEGMENTS]:
        lines = last_lines(folder / name, _TAIL_BYTES)[0] if (folder / name).is_file() else []
        for record in readable_records(line for line in reversed(lines) if REQUEST.encode() in line):
            if record["type"] == REQUEST and is_ref(record.get("body")) and record["body"] not in refs:
                refs.append(record["body"])
            if len(refs) == count:
                return refs
    return refs


def records_with(folder: Path, text: str) -> Iterator[Record]:
    """The events that hold `text` as a whole key or value, from the end of the newest segment back."""
    wanted = f'"{text}"'.encode(errors="replace")
    for name in segment_names(folder):
        with suppress(OSError):
            yield from readable_records(lines_with(folder / name, wanted))


def lines_with(path: Path, wanted: bytes) -> Iterator[bytes]:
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
