"""One event in full, with nothing cut."""

from datetime import tzinfo

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.requests import reasoning_of, whole_output
from hansard_tui.evidence.work import work_of
from hansard_tui.log.events import ACTION, OUTPUT, REQUEST, RESPONSE, RESULT, Event, Record
from hansard_tui.log.schema import ENVELOPE
from hansard_tui.present.actions import Room, action_parts, output_lines, printed
from hansard_tui.present.chain import OWN_ACCOUNT
from hansard_tui.present.code import without_colours
from hansard_tui.present.folds import text_lines, value_text
from hansard_tui.present.format import clock, preview, stamp
from hansard_tui.present.lines import Line, line
from hansard_tui.present.markdown import markdown_lines
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.view import View

_LABEL_COLUMN = 14
_ONE_ROW = 100
_ROOM = Room(2000, 4000, ", as logged below")


def detail_lines(view: View, event: Event, zone: tzinfo | None) -> list[Line]:
    record = view.record(event)
    try:
        if record.get("output_ref") is not None:
            record["output"] = whole_output(view, event)
        if event.type in (REQUEST, RESPONSE) and (body := view.log.body(event)) is not None:
            record["body as stored"] = body.decode(errors="backslashreplace")
    except ObjectError as error:
        record["cannot be read"] = str(error)
    when = f"{stamp(event.ts, zone)} ({clock(event.ts, zone)})" if event.ts else f"unreadable: {record.get('ts')}"
    lines = [_field("id", event.id), _field("time", when), _field("written", f"{event.origin.name}:{event.line}")]
    for fix in view.corrections(event):
        was = preview(event.record().get(fix.field), 200)
        lines.append(_field("corrected", f"{fix.field}, by {fix.user_id}; logged as {was}", "accent"))
    texts = {
        name: value if isinstance(value, str) else value_text(value)
        for name, value in record.items()
        if name not in ENVELOPE and (value not in (None, []) or name in ("caused_by", "context_message_ids"))
    }
    long = {name: text for name, text in texts.items() if "\n" in text or len(text) > _ONE_ROW}
    lines += [_field(name, text) for name, text in texts.items() if name not in long]
    lines += _as_what_it_is(view, event, record)
    for name, text in long.items():
        lines += [line(), line(f"{safe_line(name)}, as logged", "heading"), *text_lines(text)]
    return lines


def _as_what_it_is(view: View, event: Event, record: Record) -> list[Line]:
    """To go above the fields as they were logged, where that reads better than they do."""
    text, output = record.get("text"), record.get("error") or record.get("output")
    lines = []
    if event.type == ACTION:
        heading, body = action_parts(str(record.get("name")), record.get("args"), _ROOM)
        if body or work_of(str(record.get("name")), record.get("args")):
            lines = [line(), Line(heading, flat=True), *body]
    elif event.type == OUTPUT and isinstance(text, str):
        rendered = markdown_lines(text)
        lines = [line(), *rendered] if rendered != [line(text)] else []
    elif event.type == RESULT and isinstance(output, str) and without_colours(printed(output)) != output:
        lines = [line(), *output_lines(output, _ROOM, "")]
    if event.type != RESULT and (reasoning := reasoning_of(view, event)):
        lines += [line(), line(OWN_ACCOUNT, "heading"), *text_lines(reasoning, "emphasis")]
    return lines


def _field(name: str, text: str, role: str = "") -> Line:
    return Line([(text, role)], [(f"{name} ".ljust(_LABEL_COLUMN), "dim")])
