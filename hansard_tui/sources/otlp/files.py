"""Finds the spans and log records in a file of OTLP/JSON: one batch a line, or documents over many lines."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from hansard_tui.log.base import Problem
from hansard_tui.log.decode import MAX_LINE_BYTES
from hansard_tui.log.tail import OVERSIZED, LineTail
from hansard_tui.sources.base import FollowedFile
from hansard_tui.sources.slim import salvage
from hansard_tui.sources.unpack import tail_of


class Library(Struct):
    name: str = ""


class Scope(Struct):
    scope: Library | None = None
    old_scope: Library | None = field(default=None, name="instrumentationLibrary")
    spans: list[Raw] = []
    logs: list[Raw] = field(default=[], name="logRecords")
    log_records: list[Raw] = []


class Resource(Struct):
    resource: Raw = Raw()
    scopes: list[Scope] = field(default=[], name="scopeSpans")
    libraries: list[Scope] = field(default=[], name="instrumentationLibrarySpans")
    logs: list[Scope] = field(default=[], name="scopeLogs")
    scope_spans: list[Scope] = []
    scope_logs: list[Scope] = []

    def all_scopes(self) -> list[Scope]:
        return self.scopes + self.libraries + self.logs + self.scope_spans + self.scope_logs


class Resources(Struct):
    resources: list[Resource] = field(default=[], name="resourceSpans")
    logs: list[Resource] = field(default=[], name="resourceLogs")
    batches: list[Resource] = []
    resource_spans: list[Resource] = []
    resource_logs: list[Resource] = []


class Export(Resources):
    trace: Resources | None = None  # as Tempo's API wraps it
    result: Resources | None = None  # as Jaeger's does


class Exports(Struct):
    all: list[Export]


class Piece(Struct, frozen=True, gc=False):
    """Where one span or log record is. Its text stays on disk."""

    tail: LineTail
    line: int  # on which its document begins
    offset: int
    size: int
    mended: bytes | None = None  # its text, if its document had to be decoded the slow way

    def read(self) -> bytes:
        return self.mended or self.tail.within(self.line, self.offset, self.size)


class Batch(Struct):
    """What one library sent in one document."""

    file: "TraceFile"
    resource: bytes
    library: str
    spans: list[tuple[Piece, Raw]]
    logs: list[tuple[Piece, Raw]]


_MAX_OPENING_BYTES = 100  # of the first line of a document that has several
_MARK_BYTES = 200  # enough of a record to find it by
_OPENINGS = (b'{"resourceSpans"', b'{"resourceLogs"')
_decode = msgspec.json.Decoder(Export | list[Export]).decode


class TraceFile(FollowedFile):
    def __init__(self, path: Path) -> None:
        super().__init__(tail_of(path))
        self.tail.cr_ends_lines = True
        self._open: list[bytes] = []  # the lines of a document that has not ended
        self._opened_at = 0
        self._size = 0
        self._depth = 0
        self._taken = 0  # the number of a last line that ended its document before its own line end came

    def batches(self) -> Iterator[Batch | None]:
        """Those in the next lines, and None for each document that has none."""
        for number, line in self.read():
            if number != self._taken:
                yield from self._line(number, line)
        last, number = self.tail.partial, self.tail.lines_read + 1
        if number != self._taken and not self.tail.behind and self._ends_document(last):
            self._taken = number
            yield from self._line(number, last)

    def problems(self, settled: bool) -> list[Problem]:
        found = super().problems(settled and not self._depth and self._taken <= self.tail.lines_read)
        if settled and self._depth and not self.tail.behind:
            found.append(self.problem("torn: the document stops part way", self._opened_at))
        return found

    def _ends_document(self, line: bytes) -> bool:
        closing = line.rstrip().endswith((b"}", b"]") if self._depth else b"]")
        return closing and self._depth + _nesting(line) == 0

    def _line(self, number: int, line: bytes) -> Iterator[Batch | None]:
        if self._depth and line.startswith(_OPENINGS) and not _nesting(line) and self._open[0].strip() != b"[":
            self.damaged(self._opened_at, number - 1, "the document is cut short")
            self._depth = 0
        if not self._depth:
            if len(line) > _MAX_OPENING_BYTES or not line.rstrip().endswith((b"{", b"[")):
                if not line.isspace():
                    yield from self._document(line, number, number)
                return
            self._open, self._opened_at, self._size = [], number, 0
        self._depth = max(0, self._depth + _nesting(line))
        self._size += len(line)
        if self._size <= MAX_LINE_BYTES:
            self._open.append(line if line.endswith(b"\n") else line + b"\n")
        if not self._depth:
            document = b"".join(self._open) if self._size <= MAX_LINE_BYTES else OVERSIZED
            self._open = []
            yield from self._document(document, self._opened_at, number)

    def _document(self, document: bytes, line: int, last: int) -> Iterator[Batch | None]:
        try:
            exports = _exports(document)
        except ValueError as error:
            self.damaged(line, last, str(error))
            return
        finder, empty = _Finder(self.tail, line, document), True
        for resource in _resources(exports):
            for scope in resource.all_scopes():
                library = scope.scope or scope.old_scope
                spans, logs = finder.find(scope.spans), finder.find(scope.logs or scope.log_records)
                if spans or logs:
                    empty = False
                    yield Batch(self, bytes(resource.resource), library.name if library else "", spans, logs)
        if empty:
            yield None


class _Finder:
    """Finds where in a document its records are, since the decoder does not say."""

    def __init__(self, tail: LineTail, line: int, document: bytes) -> None:
        self._tail, self._line, self._document = tail, line, document
        self._done = 0

    def find(self, records: list[Raw]) -> list[tuple[Piece, Raw]]:
        found = []
        document = self._document
        for record in records:
            start = document.find(b"{", self._done)
            if not document.startswith(record, start):  # it does not directly follow the one before
                start = document.find(memoryview(record)[:_MARK_BYTES], self._done)
            if start >= 0 and document.startswith(record, start):
                self._done = start + len(record)
                found.append((Piece(self._tail, self._line, start, len(record)), record))
            else:
                self._done = len(document)
                found.append((Piece(self._tail, self._line, 0, 0, bytes(record)), record))
        return found


def _nesting(line: bytes) -> int:
    """How many more brackets a line of JSON opens than it closes."""
    bare = b"".join(line.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    return bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")


def _exports(document: bytes) -> list[Export]:
    try:
        exports = _decode(document)
    except (ValueError, RecursionError):
        if document.lstrip().startswith(b"["):
            return salvage(b'{"all":%s}' % document, Exports).all
        return [salvage(document, Export)]
    return exports if isinstance(exports, list) else [exports]


def _resources(exports: list[Export]) -> Iterator[Resource]:
    for export in exports:
        for holder in filter(None, (export, export.trace, export.result)):
            yield from holder.resources + holder.logs + holder.batches + holder.resource_spans + holder.resource_logs
