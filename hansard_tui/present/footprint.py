"""The files that a session touched, with who asked, and its tokens and latency."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from hansard_tui.attribution.footprint import Footprint, ModelUse, Touch
from hansard_tui.evidence.work import DELETE, EDIT, READ, WRITE
from hansard_tui.present.answers import answer_json, answer_spans, grade_glyph
from hansard_tui.present.format import count, span
from hansard_tui.present.lines import Line, Span, dotted, line, plain
from hansard_tui.present.words import Naming, naming_of

_DONE = {DELETE: ("deleted", "error"), WRITE: ("written", "ok"), EDIT: ("edited", "warning"), READ: ("read", "dim")}


def file_lines(footprint: Footprint) -> list[Line]:
    """Those that were changed come first. Each row links to the latest action that it tells of."""
    files, naming = footprint.files, naming_of(footprint.view)
    changed = {path for path, touches in files.items() if any(_changed(touch) for touch in touches)}
    lines = [Line([("Files", "heading"), (f" · {len(files):,} touched, {len(changed):,} changed", "dim")])]
    for path in sorted(files, key=lambda path: (path not in changed, path)):
        lines.append(Line([(path, "strong" if path in changed else "")], flat=True))
        lines += _touch_lines(files[path], naming)
    if footprint.scripts:
        lines.append(
            line(f"The agent also ran {count(footprint.scripts, 'command')}, which may touch any file.", "dim")
        )
    return lines


def _changed(touch: Touch) -> bool:
    return touch.verb != READ and not touch.failed


def _touch_lines(touches: list[Touch], naming: Naming) -> Iterator[Line]:
    by_answer: dict[str, list[Touch]] = {}
    for touch in touches:
        by_answer.setdefault(plain(answer_spans(touch.answer, naming)), []).append(touch)
    for group in by_answer.values():
        deeds = [_deed(*what, number) for what, number in Counter((each.verb, each.failed) for each in group).items()]
        latest = next(filter(_changed, reversed(group)), group[-1])
        asked = [grade_glyph(latest.answer), *answer_spans(latest.answer, naming)]
        yield Line([*dotted(deeds), ("  ", ""), *asked], [("  ", "")], link=latest.action)


def _deed(verb: str, failed: bool, number: int) -> Span:
    text, role = (f"failed to {verb}", "error") if failed else _DONE[verb]
    return f"{text} ×{number:,}" if number > 1 else text, role


def usage_lines(footprint: Footprint) -> list[Line]:
    lines = [line("Tokens and latency", "heading")]
    for model, use in footprint.models.items():
        failed = [(f" · {use.failed:,} failed", "error")] if use.failed else []
        lines.append(Line([(model, "strong"), (f" · {count(use.calls, 'call')}", ""), *failed], flat=True))
        lines.append(line(_tokens(use), indent=2))
        if use.usual is not None:
            lines.append(line(f"median {span(use.usual)}, slowest {span(use.longest)}", indent=2, link=use.slowest))
    return lines if footprint.models else [*lines, line("No model calls were recorded.", "dim")]


def _tokens(use: ModelUse) -> str:
    if use.uncounted == use.calls:
        return "tokens were not recorded"
    missing = f", without {count(use.uncounted, 'call')} that recorded none" if use.uncounted else ""
    return f"{use.input_tokens:,} tokens in, {use.output_tokens:,} out{missing}"


def files_json(footprint: Footprint) -> list[dict[str, Any]]:
    naming = naming_of(footprint.view)
    return [
        {
            "path": path,
            "id": touch.action.id,
            "verb": touch.verb,
            "failed": touch.failed,
            "answer": answer_json(touch.action.id, touch.answer, naming),
        }
        for path, touches in footprint.files.items()
        for touch in touches
    ]


def usage_json(footprint: Footprint) -> list[dict[str, Any]]:
    return [
        {
            "model": model,
            "calls": use.calls,
            "failed": use.failed,
            "calls_without_usage": use.uncounted,
            "input_tokens": use.input_tokens,
            "output_tokens": use.output_tokens,
            "median_seconds": use.usual,
            "slowest_seconds": use.longest if use.slowest else None,
        }
        for model, use in footprint.models.items()
    ]
