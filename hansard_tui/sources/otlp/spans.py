"""What is kept of each span: enough to place it and to outline its call, without its text."""

from functools import lru_cache

from msgspec import Raw, Struct

from hansard_tui.conversation.agent import Revisions
from hansard_tui.conversation.history import CallKey, ItemKey, Outline, key_of_item, outline, outline_history
from hansard_tui.conversation.values import dig
from hansard_tui.log.decode import loads
from hansard_tui.log.events import Record
from hansard_tui.log.memory import latest_credible_time
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.otlp import bodies, tools
from hansard_tui.sources.otlp.bodies import Bodies, Sent
from hansard_tui.sources.otlp.events import ContentEvent, folded, log_event, span_events
from hansard_tui.sources.otlp.files import Piece
from hansard_tui.sources.otlp.names import INPUT_MESSAGES, MODEL, TOOL, Layout, layout_of
from hansard_tui.sources.otlp.records import HIDDEN, SpanRecord, attributes, label, otlp_id, span_record
from hansard_tui.wire.content import mapping
from hansard_tui.wire.model import CHAT, Item, Reply, Request

# Building the events needs each user message once. Past this, they are read from the file again.
_KEPT_TEXT_BYTES = 12 * 1024 * 1024
_ASKS_FOR_TOOLS = ("tool_calls", "tool_call", "tool-calls", "tool_use")
FAR_AHEAD = -1  # in place of such a time
_YEAR = 365 * 86_400 * 10**9
_NOT_RECORDED = Outline()


class Part(Struct, frozen=True, gc=False):
    """A log record or a span that holds some of another span's content."""

    piece: Piece
    event: str | None = None  # a log record's name
    time: int = 0
    library: str = ""


class Span(Struct, eq=False, gc=False):
    trace: str
    id: str
    parent: str | None
    kind: str | None  # None for one that only lends its conversation, user and input to those below it
    start: int  # nanoseconds; 0 if unreadable, or `FAR_AHEAD`
    end: int
    placed: int  # its start, or the nearest that is known
    library: str
    piece: Piece | None  # None for a model call that only log records show
    parts: tuple[Part, ...]
    failed: bool
    outline: Outline  # empty unless it is a model call
    conversation: str | None = None
    user: str | None = None
    caller: str | None = None  # who the user is, if nothing else says
    has_input: bool = False
    unread: str | None = None  # what it holds that looks like content, and was not understood
    call_id: str | None = None  # the provider's id for a reply, or for a tool call
    compared: bool = False  # with other libraries' spans
    # Of a model call.
    model: str | None = None
    answered_by: str | None = None
    rev: str | None = None
    # Of a tool run.
    asked: CallKey | None = None
    status: str | None = None

    @property
    def place(self) -> Piece:
        return self.piece or self.parts[0].piece


class Details(Struct):
    """All that a span says."""

    attributes: Record
    layout: Layout
    name: str | None
    error: str | None  # None unless it failed
    dropped: bool  # some attributes did not fit


class Clock:
    """A time that is far ahead counts as unreadable, so that it cannot disturb the order of the rest."""

    def __init__(self) -> None:
        self._limit = 0
        self._on_time: set[LineTail] = set()

    def believes(self, moment: int, file: LineTail) -> bool:
        """A file whose times are all somewhat ahead came from a machine whose clock was, and agrees with itself."""
        if moment > self._limit:
            self._limit = int(latest_credible_time().timestamp()) * 10**9
        if moment > self._limit:
            return file not in self._on_time and moment < self._limit + _YEAR
        if moment:
            self._on_time.add(file)
        return True


class SpanReader:
    """Reads the spans of some files, and reads one again when its content is wanted."""

    def __init__(self) -> None:
        self.revisions = Revisions()
        self.clock = Clock()
        self.texts: dict[ItemKey, str] = {}  # of user messages
        self._room = _KEPT_TEXT_BYTES
        self.bodies = Bodies()
        self._said: dict[ItemKey, ItemKey] = {}
        self._revs: dict[int, str | None] = {}
        self._names: dict[str | None, str | None] = {}  # one copy of each
        self._latest = 0
        self.details = lru_cache(maxsize=8)(_details_again)
        self.parsed = lru_cache(maxsize=8)(self._parsed)

    def read(self, piece: Piece, source: Raw | bytes, library: str, parts: tuple[Part, ...] = ()) -> Span:
        """Raises ValueError, as `loads` does."""
        return self._span(span_record(source), piece, library, parts)

    def logged_call(self, trace: str, span_id: str, parent: str | None, parts: tuple[Part, ...]) -> Span:
        record = _logged_record()
        record.start_time_unix_nano, record.end_time_unix_nano = parts[0].time, parts[-1].time
        span = self._span(record, None, "logs of " + parts[0].library, parts)
        span.trace, span.id, span.parent = trace, span_id, parent
        return span

    def task(self, span: Span) -> Outline:
        """Of what an agent's span was given."""
        return outline(self.parsed(span)[0], None, self._said)

    def _span(self, record: SpanRecord, piece: Piece | None, library: str, parts: tuple[Part, ...]) -> Span:
        details = _details(record, parts)
        found, layout = details.attributes, details.layout
        kind = layout.kind(found)
        start, end = record.start_time_unix_nano, record.end_time_unix_nano
        file = (piece or parts[0].piece).tail
        if not self.clock.believes(max(start, end), file):
            start, end = (moment if self.clock.believes(moment, file) else FAR_AHEAD for moment in (start, end))
        known = start if start > 0 else end
        self._latest = placed = known if known > 0 else self._latest + 1
        trace = self._shared(otlp_id(record.trace_id)) or ""
        span_id = otlp_id(record.span_id) or (f"{piece.line}.{piece.offset}" if piece else "")
        parent = otlp_id(record.parent_span_id)
        if parent == span_id:
            parent = None
        failed = details.error is not None
        span = Span(trace, span_id, parent, kind, start, end, placed, library, piece, parts, failed, _NOT_RECORDED)
        if layout.names_anyone:
            span.conversation = self._shared(layout.conversation(found))
            span.user = self._shared(layout.user(found))
            if not span.user and kind != TOOL:
                span.caller = layout.caller(found)
        if kind == MODEL:
            self._read_call(span, details)
        elif kind != TOOL:
            span.has_input = layout.has_input
            span.unread = next((key for key in layout.like_input if _names_roles(found[key])), None)
        else:
            self._read_run(span, details)
        return span

    def _shared(self, name: str | None) -> str | None:
        return self._names.setdefault(name, name)

    def _read_run(self, span: Span, details: Details) -> None:
        found, layout = details.attributes, details.layout
        call = tools.tool_call(found, layout, details.name)
        if tools.is_phantom(call, layout):
            span.kind = None
        else:
            span.asked, span.call_id = CallKey.of(call), call.id
            span.status = tools.tool_status(found, layout, details.error)

    def _read_call(self, span: Span, details: Details) -> None:
        found, layout = details.attributes, details.layout
        sent = self.bodies.sent(found, layout)
        reply, unknown = self.bodies.reply(found, layout)
        span.outline = made = outline(None, reply, self._said)
        if reply and not reply.tool_calls and reply.finish_reason in _ASKS_FOR_TOOLS:
            made.calls = None  # the library left them out
        opening = sent.opening() if sent else 0
        if sent:
            self._outline_history(made, sent, opening)
        span.model = self._shared(bodies.model_asked(found, layout))
        span.answered_by = self._shared(label(found, layout.model_answered))
        span.call_id = label(found, "gen_ai.response.id")
        span.rev = self._revision(details, sent, opening)
        if unknown:
            span.unread = f"a reply's part of type {unknown[:40]}"
        elif not sent or not (reply or span.failed):
            keys = layout.like_output if sent else layout.like_input
            span.unread = next((key for key in keys if _is_content(found[key])), None)

    def _outline_history(self, made: Outline, sent: Sent, opening: int) -> None:
        items: list[Item] = []
        said: list[ItemKey] = []
        for message in sent.messages[opening:]:
            if message.said is None:
                message.said = [self._heard(item) for item in message.items]
            items += message.items
            said += message.said
        outline_history(made, items, said)

    def _heard(self, item: Item) -> ItemKey:
        said = key_of_item(item, self._said)
        if item.role == "user" and len(item.text) < self._room and said not in self.texts:
            self.texts[said] = item.text
            self._room -= len(item.text)
        return said

    def _revision(self, details: Details, sent: Sent | None, opening: int) -> str | None:
        found = details.attributes
        spelling = [value if type(value) is str else repr(value) for value in map(found.get, details.layout.setup)]
        if sent:
            spelling += [message.items[0].text for message in sent.messages[:opening]]
        key = hash((*details.layout.setup, *spelling, sent and sent.rest, details.dropped))
        if key not in self._revs:
            request = bodies.setup(found, details.layout, sent)
            # Without the whole history, a call that shows no prompt may still have had one.
            known = request.system is not None or (sent is not None and not details.dropped)
            self._revs[key] = self.revisions.add(request.system, request.settings, request.tools) if known else None
        return self._revs[key]

    def _parsed(self, span: Span) -> tuple[Request | None, Reply | None]:
        """Only the request's history is filled in."""
        details = self.details(span)
        found, layout = details.attributes, details.layout
        if span.kind == MODEL:
            sent, reply = self.bodies.sent(found, layout), self.bodies.reply(found, layout)[0]
        else:
            sent, reply = self.bodies.task(found, layout), None
        request = Request(CHAT, None, None, bodies.history(sent), [], {}) if sent else None
        return request, reply


def has_holes(details: Details, sent: Sent) -> bool:
    """With attributes missing, a flattened history would seem to have lost messages that were sent."""
    return details.dropped and not sent.is_whole and INPUT_MESSAGES not in details.attributes


def _logged_record() -> SpanRecord:
    return SpanRecord(None, attributes={"gen_ai.operation.name": "chat"})


def _details_again(span: Span) -> Details:
    """Raises ValueError if the file no longer holds the span."""
    if span.piece is None:
        return _details(_logged_record(), span.parts)
    record = span_record(span.piece.read())
    if otlp_id(record.span_id) not in (span.id, None):
        raise ValueError("the file has changed")
    return _details(record, span.parts)


def _details(record: SpanRecord, parts: tuple[Part, ...]) -> Details:
    found = mapping(record.attributes)
    events: list[ContentEvent] = []
    if record.events or parts or "events" in found:
        events = span_events(record.events, found)
        for part in parts:
            fields = mapping(loads(part.piece.read()))
            if part.event:
                events.append(log_event(fields))
            else:
                found = attributes(fields) | found
        found = folded(found, events)
    error = None
    if "error.type" in found or (record.status and dig(record.status, "code") in (2, "2", "STATUS_CODE_ERROR")):
        raised = next((event.attributes for event in events if event.name == "exception"), {})
        error = label(mapping(record.status), "message") or label(raised, "exception.message", "exception.type")
        error = error or label(found, "error.type") or ""
    dropped = record.dropped_attributes_count not in (None, 0, "0")
    return Details(found, layout_of(tuple(found)), record.name, error, dropped)


def _is_content(value: object) -> bool:
    return isinstance(value, str | list | dict) and value not in (*HIDDEN, "{}", "[]", [], {})


def _names_roles(value: object) -> bool:
    return isinstance(value, str) and ('"role"' in value or "'role'" in value)
