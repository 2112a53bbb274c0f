"""One event in full, with nothing cut."""

from datetime import tzinfo

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.requests import whole_output
from hansard_tui.log.events import REQUEST, RESPONSE, Event
from hansard_tui.log.schema import ENVELOPE
from hansard_tui.present.folds import text_lines, value_text
from hansard_tui.present.format import clock, preview, stamp
from hansard_tui.present.lines import Line, line
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.view import View

_LABEL_COLUMN = 14
_ONE_ROW = 100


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
    for name, text in long.items():
        lines += [line(), line(safe_line(name), "heading"), *text_lines(text)]
    return lines


def _field(name: str, text: str, role: str = "") -> Line:
    return Line([(text, role)], [(f"{name} ".ljust(_LABEL_COLUMN), "dim")])
