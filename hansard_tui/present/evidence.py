"""What the model saw: the request behind an event, and its reply."""

from typing import Any

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.links import Links, changes_between, earlier_call
from hansard_tui.evidence.requests import Sent, fidelity_note, inputs_of, sent
from hansard_tui.evidence.values import value_sources
from hansard_tui.log.events import RESPONSE, Call, Event, Record
from hansard_tui.present.folds import indented, section, text_lines, value_text
from hansard_tui.present.format import count, preview, short, size, span
from hansard_tui.present.history import history_lines, item_lines, loss_lines, named_text
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.revisions import no_call_lines
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.view import View
from hansard_tui.wire import parse_reply
from hansard_tui.wire.content import mapping, string, tool_name
from hansard_tui.wire.model import Item, Request

_CONTEXT_FIELDS = {
    "guardrails": "guardrails",
    "user_id": "user",
    "tenant": "tenant",
    "harness_version": "harness version",
}


def evidence_lines(view: View, event: Event, raw: bool = False) -> list[Line]:
    """The request behind an event: readable, or with `raw` the body itself."""
    call, inferred = view.call_of(event), view.call_is_inferred(event)
    if call is None:
        return no_call_lines(view, "what the model saw cannot be shown")
    seen, record, response = sent(view, call), view.record(call), view.response(call)
    blocks = [_header(view, call, record, response, inferred) + _caveats(view, call, seen)]
    if raw or seen.request is None:
        blocks += [_raw_lines(view, each) for each in (call, response) if each and (raw or seen.body)]
    else:
        links = Links(view, call)
        blocks += [loss_lines(view, call, links), history_lines(view, seen.request.history, links)]
        blocks.append(_setup_lines(seen.request, seen.rebuilt))
    if not raw:
        blocks += [_input_lines(view, call), _context_lines(record), _reply_lines(view, record, response)]
        blocks.append(_missing_lines(view, record, response))
    return [each for block in blocks if block for each in (line(), *block)][1:]


def _header(view: View, call: Call, record: Record, response: Call | None, inferred: bool) -> list[Line]:
    asked = string(record.get("model"))
    answered = string(view.record(response).get("model")) if response else None
    spans: list[Span] = [(asked or answered or "model call", "strong")]
    if asked and answered and asked != answered:
        spans.append((f" → {answered}", ""))
    if rev := string(record.get("rev")):
        spans += [(" · ", "dim"), (short(rev), "accent"), (f" {string(record.get('rev_name')) or ''}".rstrip(), "")]
    lines = [Line(spans, link=call)]
    if inferred:
        lines.append(line("Inferred: the event names no call, and this is its turn's latest.", "inferred"))
    return lines


def _caveats(view: View, call: Call, seen: Sent) -> list[Line]:
    note = fidelity_note(view, call) if seen.body else None
    lines, notes = ([line(note, "dim")], []) if note and not seen.gaps else ([], [note])
    if seen.request and seen.request.held_by_provider:
        notes.append("The provider holds part of the context, which is not shown here.")
    if seen.request and seen.request.trimmed_by_provider:
        notes.append("The request lets the provider drop old context, so the model may have seen less than this.")
    if seen.problem:
        notes.append(f"Cannot tell what the model saw: {seen.problem}.")
    return lines + [line(f"! {note}", "warning") for note in notes if note]


def _raw_lines(view: View, event: Event) -> list[Line]:
    title: Span = ("Response body" if event.type == RESPONSE else "Request body", "heading")
    try:
        body = view.log.body(event)
    except ObjectError as error:
        return [Line([title, (f" · {error}", "error")])]
    if body is None:
        return [Line([title, (" · not recorded", "dim")])]
    return [Line([title, (f" · {size(len(body))}", "dim")], link=event), *text_lines(indented(body))]


def _setup_lines(request: Request, rebuilt: bool) -> list[Line]:
    none = (" · not recorded" if rebuilt else " · none sent", "dim")
    prompt, tools, settings = ((title, "heading") for title in ("System prompt", "Tools", "Settings"))
    lines = [Line([prompt, none]), Line([tools, none]), Line([settings, none])]
    system, schemas = request.system, request.tools
    if system:
        length = f" · {count(len(system), 'character')}", "dim"
        lines[0] = section([prompt, length], lambda: text_lines(system, indent=2))
    if schemas:
        number = f" · {count(len(schemas), 'schema')}", "dim"
        lines[1] = section([tools, number], lambda: list(map(_schema_line, schemas)))
    if request.settings:
        lines[2:] = [Line([settings]), *_named_values(request.settings)]
    return lines


def _schema_line(schema: object) -> Line:
    return section([(safe_line(tool_name(schema)), "tool")], lambda: text_lines(value_text(schema), indent=4), indent=2)


def _named_values(named: dict[str, Any]) -> list[Line]:
    return [
        line(f"{name}  {value}", "error", indent=1)
        if isinstance(value, ObjectError)
        else named_text((safe_line(name), "strong"), value if isinstance(value, str) else value_text(value, 160))
        for name, value in named.items()
    ]


def _input_lines(view: View, call: Call) -> list[Line]:
    inputs = dict(inputs_of(view, call))
    return [line("Inputs", "heading"), *_named_values(inputs)] if inputs else []


def _context_lines(record: Record) -> list[Line]:
    fields = _CONTEXT_FIELDS | {name: name for name in ("entities", "provider", "api")}
    named = {label: record[field] for field, label in fields.items() if record.get(field) is not None}
    return [line("Context", "heading"), *_named_values(named)] if named else []


def _reply_lines(view: View, request: Record, response: Call | None) -> list[Line]:
    if response is None:
        return [Line([("Reply", "heading"), (" · none by this point" if view.cut else " · none recorded", "dim")])]
    record = view.record(response)
    facts = [f"HTTP {record['http_status']}"] if response.failed and record.get("http_status") else []
    if isinstance(latency := record.get("latency_ms"), int | float) and 0 <= latency < 1e12:
        facts.append(span(latency / 1000))
    usage = mapping(record.get("usage"))
    counts = [(usage.get(f"{way}put_tokens"), way) for way in ("in", "out")]
    if tokens := [f"{number:,} {way}" for number, way in counts if isinstance(number, int)]:
        facts.append(f"tokens {', '.join(tokens)}")
    status = (f" · {record.get('status')}", "error" if view.corrected(response).failed else "ok")
    lines = [Line([("Reply", "heading"), status, *[(f" · {fact}", "dim") for fact in facts]], link=response)]
    if record.get("error"):
        lines.append(line(preview(record["error"], 400), "error"))
    try:
        body = view.log.body(response)
    except ObjectError as error:
        return [*lines, line(str(error), "error")]
    reply = parse_reply(body or b"", string(request.get("api")))
    if reply.summary:
        lines.append(line("! The provider compacted the history during this call. Its summary:", "warning"))
        lines += item_lines(view, Item("assistant", reply.summary, ()), None)
    if reply.reasoning.strip():
        lines.append(named_text(("its own reasoning", "dim"), reply.reasoning.strip()))
    if reply.text or reply.tool_calls:
        lines += item_lines(view, Item("assistant", reply.text, (), tool_calls=reply.tool_calls), None)
    if reply.finish_reason in ("length", "max_tokens", "max_output_tokens", "content_filter", "refusal"):
        lines.append(line(f"! Stopped early: {reply.finish_reason}.", "warning"))
    return lines


def _missing_lines(view: View, record: Record, response: Call | None) -> list[Line]:
    fields = {"rev": "revision", "inputs": "inputs", **_CONTEXT_FIELDS}
    missing = [label for field, label in fields.items() if record.get(field) is None]
    if response:
        answer = view.record(response)
        missing += [label for field, label in (("model", "model version"), ("usage", "usage")) if not answer.get(field)]
    return [line(f"Not recorded: {', '.join(missing)}.", "dim")] if missing else []


def evidence_json(view: View, event: Event) -> dict[str, Any]:
    call, inferred = view.call_of(event), view.call_is_inferred(event)
    if call is None:
        return {"call": None}
    seen, previous = sent(view, call), earlier_call(view, call)
    inputs = {name: value for name, value in inputs_of(view, call) if not isinstance(value, ObjectError)}
    return {
        "call": call.id,
        "inferred": inferred,
        "fidelity": seen.fidelity,
        "cannot_tell": seen.gaps,
        "request": seen.request,
        "inputs": inputs,
        "history_changes": changes_between(view, previous, call) if previous else [],
        "values": [{"argument": found.argument, "found_in": found.found_in} for found in value_sources(view, event)],
    }
