"""The Prompt diff of one event."""

from datetime import UTC, tzinfo

from hansard_tui.errors import ObjectError
from hansard_tui.log.events import Event
from hansard_tui.present.comparison import difference_lines, header_lines, usage_footer
from hansard_tui.present.folds import text_lines, value_text
from hansard_tui.present.lines import Line, line
from hansard_tui.present.revisions import no_call_lines, revision_spans
from hansard_tui.revisions.compare import PROMPT, Side, compare
from hansard_tui.revisions.sides import revision_side
from hansard_tui.revisions.usage import revision_of
from hansard_tui.revisions.uses import call_before_change, revision_use
from hansard_tui.sessions.session import Cache
from hansard_tui.sessions.view import View


class _DrawnDiffs(Cache[list[Line]]):
    """The cursor moves far more often than the revision changes."""

    size = 8


def revision_diff_lines(
    view: View, event: Event, wide: bool, zone: tzinfo | None = UTC, *, seconds: float | None = None
) -> list[Line]:
    """The revision behind an event against the one before it. Counting that takes over `seconds` is left for later."""
    call = view.call_of(event)
    if call is None:
        return no_call_lines(view, "there are no prompts to compare")
    rev = revision_of(view, call)
    use = revision_use(view, rev, seconds) if rev else None
    if use is None:
        return [Line([("Not recorded.", "strong"), (" This model call names no prompt revision.", "")], link=call)]
    before = call_before_change(view, call)
    earlier = revision_use(view, revision_of(view, before) or "", seconds) if before else None
    try:
        new = revision_side(view, use, call)
        if earlier is None:
            return _first_revision_lines(new)
        old = revision_side(view, earlier, before)
    except ObjectError as error:
        return [line(f"The revision cannot be read: {error}", "error")]
    models = [side.parts.get(part) for side in (old, new) for part in ("model", "model_version")]
    key = wide, earlier.rev, use.rev, *models
    differences = _DrawnDiffs.of(view.session).get(key, lambda: difference_lines(compare(old, new), wide))
    return [*header_lines(old, new, zone), *differences, *usage_footer(old, new)]


def _first_revision_lines(side: Side) -> list[Line]:
    assert side.use
    only_here = " is the first revision in this session. In the app, c compares a call with one in another session."
    lines = [Line([*revision_spans(side.use), (only_here, "dim")])]
    if side.parts.get(PROMPT):
        lines += [line(), line("Prompt", "heading"), *text_lines(side.parts[PROMPT])]
    if settings := side.parts.get("settings"):
        lines += [line(), line("Settings", "heading"), *(line(f"{k}  {value_text(v)}") for k, v in settings.items())]
    return lines
