"""The summary that `inspect` prints."""

from hansard_tui.attribution.summary import Summary
from hansard_tui.attribution.verdict import METHODS, RECORDED_METHODS
from hansard_tui.present.format import count, span, stamp, table
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.rules import RULE_NAMES
from hansard_tui.present.words import naming_of, person_span
from hansard_tui.sessions.view import View

_BAR_CELLS = 20


def nudge(summary: Summary) -> str | None:
    """Advice, when most causes had to be guessed."""
    guessed, total = summary.by_timing, summary.by_timing + summary.by_record
    if 2 * guessed <= total:
        return None
    return (
        f"{guessed:,} of {total:,} causes were inferred from timing. Pass context= to each turn, or caused_by= to "
        "each action, and they will be recorded instead."
    )


def title_line(view: View) -> Line:
    log = view.log
    details = [f"{'raw' if view.raw else 'corrected'} view", *([log.format] if log.format != "hansard" else [])]
    return Line([(log.sid, "strong"), ("".join(f" · {detail}" for detail in details), "dim")])


def summary_lines(view: View, summary: Summary) -> list[Line]:
    sizes = [count(len(summary.participants), "person"), count(len(view.index.events), "event")]
    sizes += [span(summary.duration_seconds)]
    lines = [title_line(view), line(" · ".join(sizes + ([f"from {stamp(summary.first)}"] if summary.first else [])))]
    if summary.participants:
        lines.append(
            Line(
                [part for user in summary.participants for part in (person_span(user, naming_of(view)), (", ", "dim"))][
                    :-1
                ]
            )
        )
    counts = [[f"{number:,}", kind] for kind, number in sorted(summary.event_counts.items())]
    lines += [line(), line("Events", "heading"), *table(counts, right=[0], indent=2)]
    if skipped := view.log.skipped:
        lines.append(line(f"{count(skipped.total(), 'record')} of other types: {', '.join(skipped)}", "dim", indent=2))
    if total := summary.method_counts.total():
        heading = f" · {count(total, 'verdict')} · mean confidence {summary.average_confidence:.2f}"
        rows = [_method_row(method, summary.method_counts[method], total) for method in METHODS]
        lines += [line(), Line([("Causes by ids and clocks alone", "heading"), (heading, "")])]
        lines += table([row for row in rows if row[0] != "0"], right=[0], indent=2)
    if advice := nudge(summary):
        lines += [line(), line(advice, "warning")]
    return lines


def _method_row(method: str, number: int, total: int) -> list[str | Span]:
    role = "recorded" if method in RECORDED_METHODS else "inferred"
    bar = ("█" * round(_BAR_CELLS * number / total)).ljust(_BAR_CELLS, "░")
    return [f"{number:,}", (bar, role), f"{RULE_NAMES[method]} ({method})"]
