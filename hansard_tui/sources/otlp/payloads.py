"""What a span holds, the whole records of its events, and the digest that is kept of each model call."""

from functools import lru_cache

from msgspec import Struct

from hansard_tui.log.events import Event, Record
from hansard_tui.sources.base import Revisions
from hansard_tui.sources.otlp import bodies
from hansard_tui.sources.otlp.index import Step
from hansard_tui.sources.otlp.spans import Span, details, first, label
from hansard_tui.sources.payload import Exchange, Place
from hansard_tui.sources.values import present
from hansard_tui.wire import parse_reply, parse_request
from hansard_tui.wire.content import decoded
from hansard_tui.wire.model import CHAT, Item, Reply, Request, ToolCall

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "traceloop.entity.input", "input.value")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "traceloop.entity.output", "output.value")

Said = tuple[str, str | None, int]  # one item of a history: its role, its speaker, and a hash of its content
Asked = tuple[str | None, str, int]  # a tool call: its id, its tool, and a hash of its arguments


class Content(Struct):
    request: Request | None
    reply: Reply | None


class Digest(Struct):
    """Enough of a model call to place it, without its text."""

    model_asked: str | None
    model_answered: str | None
    history: list[Said] | None = None  # None if it was not recorded
    last_calls: list[Asked] = []  # those of the last reply in the history
    answers: list[tuple[int, str | None, str | None]] = []  # the results after that reply: index, call id and tool
    text: int | None = None  # a hash of the reply's text
    calls: list[Asked] | None = None  # None if the reply was not recorded
    rev: str | None = None


@lru_cache(maxsize=8)
def content(span: Span) -> Content:
    found = details(span).attributes
    request, reply = bodies.request_body(found), bodies.response_body(found)
    return Content(parse_request(request, CHAT) if request else None, parse_reply(reply, CHAT) if reply else None)


def digest(span: Span, revisions: Revisions, shared: dict[Said, Said]) -> Digest:
    """`shared` lets the calls of a conversation, which each repeat its history, hold one copy of each item."""
    whole = content(span)
    request, reply, found = whole.request, whole.reply, details(span).attributes
    made = Digest(bodies.model_asked(found), bodies.model_answered(found))
    if reply:
        made.text, made.calls = hash(reply.text) if reply.text else None, list(map(asked, reply.tool_calls))
    if request is None:
        if prompt := bodies.system_instructions(found):
            made.rev = revisions.add(prompt, bodies.settings(found), list(bodies.tools(found)))
        return made
    items = request.history
    said = ((item.role, item.name, hash(_text(item))) for item in items)
    made.history = [shared.setdefault(entry, entry) for entry in said]
    after = len(items)
    while after and items[after - 1].role != "assistant":
        after -= 1
    made.answers = [
        (n, item.tool_call_id, item.name) for n, item in enumerate(items[after:], after) if item.role == "tool"
    ]
    made.last_calls = list(map(asked, items[after - 1].tool_calls)) if after else []
    if not (details(span).dropped and request.system is None):
        made.rev = revisions.add(request.system, request.settings, request.tools)
    return made


def asked(call: ToolCall) -> Asked:
    return call.id, call.name, hash(repr(call.arguments))


def tool_call(span: Span) -> ToolCall:
    found = details(span).attributes
    call_id = label(found, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    return ToolCall(span.tool or "", decoded(first(found, *_ARGUMENTS)), call_id)


def _text(item: Item) -> str:
    return "\n".join(filter(None, [item.text, *(f"[{kind}]" for kind in item.attachments)]))


def _history(span: Span) -> list[Item]:
    request = content(span).request
    return request.history if request else []


def history_text(_place: Place, _event: Event, at: tuple[Span, int, str, Record]) -> Record:
    span, index, title, more = at
    return {"text": title + _text(_history(span)[index])} | more


def output(_place: Place, _event: Event, span: Span) -> Record:
    return {"text": (content(span).reply or Reply()).text}


def requested_action(_place: Place, _event: Event, at: tuple[Span, int]) -> Record:
    return {"kind": "tool", "args": (content(at[0]).reply or Reply()).tool_calls[at[1]].arguments}


def remembered_action(_place: Place, _event: Event, at: tuple[Span, int]) -> Record:
    last_reply = next(item for item in reversed(_history(at[0])) if item.role == "assistant")
    return {"kind": "tool", "args": last_reply.tool_calls[at[1]].arguments}


def observed_action(_place: Place, _event: Event, span: Span) -> Record:
    return {"kind": "tool", "args": tool_call(span).arguments}


class Outcome(Struct):
    """Where a tool's result is recorded: on its own span, in a later call's history, or both."""

    run: Span | None = None
    echo: tuple[Span, int] | None = None


def result(_place: Place, _event: Event, outcome: Outcome) -> Record:
    fields: Record = {}
    if run := outcome.run:
        said = details(run)
        fields = present(output=decoded(first(said.attributes, *_RESULT)), error=said.error, duration_ms=_took(run))
    if outcome.echo and "output" not in fields:
        fields["output"] = _text(_history(outcome.echo[0])[outcome.echo[1]])
    return fields


def _took(span: Span) -> float | None:
    return (span.end - span.start) / 1e6 if 0 < span.start <= span.end else None


class SpanCall(Exchange):
    __slots__ = ("step",)

    def __init__(self, step: Step) -> None:
        self.step = step

    def request_fields(self, place: Place) -> Record:
        span = self.step.span
        found = details(span).attributes
        provider = label(found, "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
        return present(api=CHAT, provider=provider, trace_id=span.trace, span_id=span.id)

    def response_fields(self, place: Place) -> Record:
        said = details(self.step.span)
        return present(usage=bodies.token_counts(said.attributes), latency_ms=_took(self.step.span), error=said.error)

    def request_body(self, place: Place) -> Record | None:
        said = details(self.step.content)
        # With attributes missing, a flattened history would seem to have lost messages that were sent.
        if said.dropped and first(said.attributes, "gen_ai.input.messages", "input.value") is None:
            return None
        return bodies.request_body(said.attributes)

    def response_body(self, place: Place) -> Record | None:
        return bodies.response_body(details(self.step.content).attributes)
