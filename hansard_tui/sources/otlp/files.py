"""Finds the spans in a file of OTLP/JSON: one batch a line, or documents that run over many lines."""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from hansard_tui.log.base import Problem
from hansard_tui.log.decode import MAX_LINE_BYTES
from hansard_tui.log.tail import OVERSIZED
from hansard_tui.sources.base import FollowedFile
from hansard_tui.sources.otlp.spans import Details, Span, attributes, read_span
from hansard_tui.sources.slim import salvage, unpack
from hansard_tui.sources.unpack import tail_of


class Scope(Struct):
    spans: list[Raw] = []


class Resource(Struct):
    resource: Raw = Raw()
    scopes: list[Scope] = field(default=[], name="scopeSpans")
    libraries: list[Scope] = field(default=[], name="instrumentationLibrarySpans")
    scope_spans: list[Scope] = []


class Resources(Struct):
    resources: list[Resource] = field(default=[], name="resourceSpans")
    batches: list[Resource] = []
    resource_spans: list[Resource] = []


class Export(Resources):
    trace: Resources | None = None  # as Tempo's API wraps it
    result: Resources | None = None  # as Jaeger's does


class Exports(Struct):
    all: list[Export]


_MAX_OPENING_BYTES = 100  # of the first line of a document that has several
_decode = msgspec.json.Decoder(Export).decode


class TraceFile(FollowedFile):
    def __init__(self, path: Path, decode: Callable[[bytes], Details]) -> None:
        super().__init__(tail_of(path))
        self._details = decode
        self._open: list[bytes] = []  # the lines of a document that has not ended
        self._opened_at = 0
        self._size = 0
        self._depth = 0
        self._taken = 0  # the number of a last line that ended its document before its own line end came

    def spans(self) -> Iterator[Span | None]:
        """The spans in the next lines, and None for each document that has none."""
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

    def _line(self, number: int, line: bytes) -> Iterator[Span | None]:
        if self._depth and line.startswith(b'{"resourceSpans"') and not _nesting(line) and self._open[:1] != [b"["]:
            self.damaged(self._opened_at, number - 1, "the document is cut short")
            self._depth = 0
        if not self._depth:
            if len(line) > _MAX_OPENING_BYTES or not line.rstrip().endswith((b"{", b"[")):
                yield from self._document(line, number, number) if line.strip() else ()
                return
            self._open, self._opened_at, self._size = [], number, 0
        self._depth = max(0, self._depth + _nesting(line))
        self._size += len(line)
        if self._size <= MAX_LINE_BYTES:
            self._open.append(line.strip())
        if not self._depth:
            document, self._open = b"\n".join(self._open) if self._size <= MAX_LINE_BYTES else OVERSIZED, []
            yield from self._document(document, self._opened_at, number)

    def _document(self, document: bytes, line: int, last: int) -> Iterator[Span | None]:
        try:
            exports = _exports(document)
        except ValueError as error:
            self.damaged(line, last, str(error))
            return
        index = 0
        for resource in _resources(exports):
            shared = attributes(unpack(resource.resource))
            for scope in resource.scopes + resource.libraries + resource.scope_spans:
                for source in scope.spans:
                    index += 1
                    try:
                        yield read_span(bytes(source), shared, self.tail, line, index, self._details)
                    except ValueError as error:
                        self.damaged(line, last, f"span {index} is {error}")
        if not index:
            yield None


def _nesting(line: bytes) -> int:
    """How many more brackets a line of JSON opens than it closes."""
    bare = b"".join(line.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    return bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")


def _exports(document: bytes) -> list[Export]:
    if document.lstrip().startswith(b"["):
        return salvage(b'{"all":%s}' % document, Exports).all
    try:
        return [_decode(document)]
    except (ValueError, RecursionError):
        return [salvage(document, Export)]


def _resources(exports: list[Export]) -> Iterator[Resource]:
    for export in exports:
        for holder in filter(None, (export, export.trace, export.result)):
            yield from holder.resources + holder.batches + holder.resource_spans
