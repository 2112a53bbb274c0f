"""What `tier` and `prune` did, or would do, and a session's holds."""

from datetime import UTC, datetime, timedelta
from typing import Any

from hansard_tui.log.decode import format_time
from hansard_tui.present.format import count, size, span, table
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.storage.catalog import store_url
from hansard_tui.storage.holds import Hold
from hansard_tui.storage.survey import Report, Step


def _outcome(step: Step, dry_run: bool) -> Span:
    if step.error:
        return f"not finished: {step.error}", "error"
    if step.reason:
        return f"left alone: {step.reason}", "error" if step.stored.fault else "warning"
    if step.to == "deleted":
        text = "would be deleted" if dry_run else "deleted"
    elif dry_run:
        text = f"would move to {step.to}"
    else:
        text = f"moved to {step.to}, {size(step.size_after or 0)}"
    if step.keeps_archive and step.stored.copy and step.stored.copy.owner:
        text += f"; the archive of {step.stored.copy.owner.root} stays"
    return text, "accent" if dry_run else "ok"


def report_lines(report: Report, verb: str) -> list[Line]:
    """`verb` is "moved" or "deleted". Sessions that are simply too young are only counted."""
    shown = [step for step in report.steps if step.to or step.reason]
    rows: list[list[str | Span]] = []
    for step in shown:
        stored = step.stored
        age = f"{span(max(0, stored.age.total_seconds()))} old" if stored.last else ""
        rows.append(
            [(stored.paths.name, "strong"), stored.tier, age, size(stored.size), _outcome(step, report.dry_run)]
        )
    lines = table(rows, right=(2, 3)) + [line(error, "error") for error in report.errors]
    acted = sum(bool(step.to) if report.dry_run else step.done for step in shown)
    did = f"would be {verb}" if report.dry_run else verb
    summary = f"{acted:,} of {count(len(report.steps), 'session')} {did}"
    if report.revisions:
        removed = "would go" if report.dry_run else "removed"
        summary += f"; {count(report.revisions, 'revision file')} that no hot session needs {removed}"
    lines.append(line(f"{summary}."))
    if report.dry_run and (acted or report.revisions):
        lines.append(line("Nothing was changed. Add --yes to do it.", "dim"))
    return lines


def _step_json(step: Step) -> dict[str, Any]:
    stored = step.stored
    return {
        "sid": stored.sid or stored.paths.name,
        "name": stored.paths.name,
        "path": store_url(stored.paths.hot) or str(stored.paths.hot),
        "tier": stored.tier,
        "last_ts": stored.last and format_time(stored.last),
        "age_seconds": stored.last and stored.age.total_seconds(),
        "bytes": stored.size,
        "reason": step.reason,
        "error": step.error,
        "keeps_archive": step.keeps_archive,
    }


def _report_json(report: Report) -> dict[str, Any]:
    return {
        "dry_run": report.dry_run,
        "not_sessions": report.others,
        "unreadable": [_step_json(step) for step in report.steps if step.stored.fault],
        "errors": report.errors,
        "revision_files": report.revisions,
        "ok": report.ok,
    }


def _kept(report: Report) -> list[Step]:
    return [step for step in report.steps if not step.to and not step.stored.fault]


def tier_json(report: Report) -> dict[str, Any]:
    return {
        "root": str(report.root),
        "moves": [_step_json(s) | {"to": s.to, "moved": s.done, "bytes_after": s.size_after} for s in report.due],
        "kept": list(map(_step_json, _kept(report))),
        **_report_json(report),
    }


def prune_json(report: Report, older_than: str, threshold: timedelta) -> dict[str, Any]:
    """With every key that `hansard prune --json` has."""

    def entry(step: Step) -> dict[str, Any]:
        return _step_json(step) | {"eligible": bool(step.to), "deleted": step.done}

    return {
        "hansard_prune_version": 1,
        "target_dir": str(report.root),
        "older_than": older_than,
        "threshold_seconds": threshold.total_seconds(),
        "now": datetime.now(UTC).isoformat(),
        "to_delete": list(map(entry, report.due)),
        "kept": list(map(entry, _kept(report))),
        **_report_json(report),
    }


def holds_lines(sid: str, holds: list[Hold], released: list[Hold]) -> list[Line]:
    lines = [line(f"Released: {hold}", "dim") for hold in released]
    lines += [line(f"{sid} is {hold}", "accent") for hold in holds]
    return lines if holds else [*lines, line(f"{sid} has no holds.")]


def holds_json(sid: str, holds: list[Hold], released: list[Hold]) -> dict[str, Any]:
    def entry(hold: Hold) -> dict[str, Any]:
        return {"by": hold.by, "at": hold.at and format_time(hold.at), "reason": hold.reason, "root": hold.root}

    return {"sid": sid, "held": bool(holds), "holds": list(map(entry, holds)), "released": list(map(entry, released))}
