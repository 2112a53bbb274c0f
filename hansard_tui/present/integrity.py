"""What the checks of a session found, for the app's header, `verify` and reports."""

from collections.abc import Iterator
from typing import Any

from hansard_tui.integrity.checks import BROKEN, INTACT, PARTLY_CHAINED, UNCHAINED, Integrity
from hansard_tui.integrity.verification import Verification
from hansard_tui.log.base import how_many
from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, Span, line

# For each state: its label, its role, and what it does and does not show.
STATES = {
    INTACT: (
        "log intact",
        "ok",
        "Each line holds a fingerprint of the line before it, and all of them match. That does not rule out a changed "
        "or cut end, the removal of the newest file, or a log rewritten in full: only a digest kept elsewhere can.",
    ),
    UNCHAINED: (
        "no tamper check",
        "dim",
        "This log has no hash chain, so it cannot show by itself whether it was edited.",
    ),
    PARTLY_CHAINED: (
        "partial tamper check",
        "warning",
        "Some of this log's files have a hash chain, which holds. The others have none or cannot be read, so "
        "they cannot show whether they were edited.",
    ),
    BROKEN: (
        "integrity broken",
        "error",
        "A line, a file or a stored object is not as it was recorded: it was changed, moved, added or removed.",
    ),
}
_LABEL_CELLS = 12


def state_spans(integrity: Integrity) -> tuple[Span, Span]:
    """A few words for a header, and fewer. For a broken log they name the first fault and its line."""
    label, role, _ = STATES[integrity.state]
    for problem in integrity.problems[:1]:
        if problem.kind == "missing_segment":
            return ("chain broken: a file of the log is missing", role), ("✗ file missing", role)
        what = problem.text.partition(":")[0] if problem.kind == "chain_break" else "bad object"
        fault = f"{what} at line {problem.line}"
        return (f"chain broken: {fault} of {problem.file}", role), (f"✗ {fault}", role)
    if integrity.state == BROKEN:
        return ("changed while being watched", role), ("✗ changed", role)
    return (label, role), (label.removeprefix("log "), role)


def verification_facts(found: Verification) -> Iterator[tuple[str, list[Span]]]:
    integrity = found.integrity
    if found.segment_count:
        yield "Files", [(f"{found.segment_count:,}, of which {found.footers_ok:,} properly closed", "")]
    total = found.resolved_references + found.unresolved_references
    yield "References", [(f"{found.resolved_references:,} of {total:,} resolve" if total else "none to check", "")]
    if integrity.objects_checked:
        yield "Objects", [(f"{integrity.objects_checked:,} checked against their hashes", "")]
    label, role, meaning = STATES[integrity.state]
    yield "Chain", [(label, role), (f". {meaning}", "")]
    if integrity.state == PARTLY_CHAINED:
        yield "Unchecked", [(", ".join(integrity.unchecked_files), "")]
    if found.digest:
        yield "Digest", [(found.digest, "strong"), *([(" as expected", "ok")] if found.digest_matches else [])]


def problem_lines(found: Verification) -> list[Line]:
    return [
        Line([(problem.place, "strong"), (f": {problem.text}", "")], [("✗ ", "error")]) for problem in found.problems
    ]


def verification_lines(name: str, found: Verification) -> list[Line]:
    outcome = ("no problems found", "ok") if found.ok else (count(how_many(found.problems), "problem"), "error")
    lines = [Line([(name, "strong"), (": ", ""), outcome]), *problem_lines(found), line()]
    lines += [Line(spans, [(label.ljust(_LABEL_CELLS), "dim")]) for label, spans in verification_facts(found)]
    if found.problems and all(problem.kind == "no_footer" for problem in found.problems):
        lines += [line(), line("If the session is still being written, --live accepts that.", "dim")]
    return lines


def verification_json(name: str, found: Verification) -> dict[str, Any]:
    return {
        "hansard_verify_version": 1,
        "session_dir": name,
        "ok": found.ok,
        "segment_count": found.segment_count,
        "footers_ok": found.footers_ok,
        "resolved_references": found.resolved_references,
        "unresolved_references": found.unresolved_references,
        "problems": [str(problem) for problem in found.problems],
        "digest": found.digest,
        "digest_matches": found.digest_matches,
        "chain": found.integrity.state,
        "objects_checked": found.integrity.objects_checked,
        "details": [
            {"kind": each.kind, "file": each.file, "line": each.line, "last_line": each.last_line, "text": each.text}
            for each in found.problems
        ],
    }
