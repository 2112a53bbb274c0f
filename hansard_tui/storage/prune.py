"""Deletes old sessions from every tier of a root, or from a whole store, with all else that quotes them."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.storage.bucket import Bucket, Buckets, Unreachable
from hansard_tui.storage.holds import SessionHolds
from hansard_tui.storage.layout import SessionPaths
from hansard_tui.storage.ownership import Ownership
from hansard_tui.storage.pack import check
from hansard_tui.storage.revisions import RevisionSweep
from hansard_tui.storage.survey import Options, Report, Step, StoredSession, survey
from hansard_tui.storage.workspace import Workspace, locked

FLOOR = timedelta(days=184)  # the longest that six calendar months can be

Forget = Callable[[list[Step]], None]  # erases what is kept elsewhere of sessions that are about to go


class Retention(Struct):
    older_than: timedelta
    floor: timedelta = FLOOR


def prune_root(root: Path, buckets: Buckets, retention: Retention, options: Options, forget: Forget) -> Report:
    """Raises, with nothing deleted, if it would take a session younger than the floor."""
    report = Report(root, dry_run=not options.apply)
    with locked(root, buckets) if options.apply else nullcontext() as workspace:
        sweep = RevisionSweep(root)
        sessions, report.others = survey(root, options, progress_share=1 / 2)
        _plan(report, sessions, retention, lambda stored: _step_in_root(stored, buckets, options))
        for step in report.due:
            with report.attempt(step):
                sweep.expect_to_lose(step.stored)
        if workspace:
            with report.attempt():
                workspace.recover()
            _carry_out(report, options, forget, lambda step: _delete_in_root(step, workspace))
        with report.attempt():
            report.revisions = sweep.run(report, workspace)
    return report


def prune_store(bucket: Bucket, buckets: Buckets, retention: Retention, options: Options, forget: Forget) -> Report:
    """Every host's sessions, whether or not a root still has their stubs."""
    report = Report(bucket.url, dry_run=not options.apply)
    sessions = [
        StoredSession(SessionPaths(Path(bucket.url), copy.label), "cold", last=copy.last, size=copy.size, copy=copy)
        for copy in bucket.indexed_copies()
    ]

    def step_for(stored: StoredSession) -> Step:
        assert stored.copy is not None
        manifest = bucket.manifest(stored.copy)
        stored.note(manifest.sid, manifest.last, manifest.sound)
        return _step(stored, buckets)

    def delete(step: Step) -> None:
        assert step.stored.copy is not None
        _require_no_hold(step.stored, buckets)
        # With no stub to go by, only the archive can show the next run what a killed one left.
        bucket.discard(step.stored.copy, archive_last=True)

    _plan(report, sessions, retention, step_for)
    if options.apply:
        _carry_out(report, options, forget, delete)
    return report


def _plan(
    report: Report, sessions: list[StoredSession], retention: Retention, step_for: Callable[[StoredSession], Step]
) -> None:
    for stored in sessions:
        step = Step(stored)
        if stored.fault or stored.last is None:
            step.reason = stored.fault or stored.busy
        elif stored.age >= retention.older_than:
            try:
                step = step_for(stored)
            except (HansardError, OSError) as error:
                step.reason = stored.fault = str(error)
                if isinstance(error, Unreachable):
                    report.outage = str(error)
        report.steps.append(step)
    if young := [step.stored.paths.name for step in report.due if step.stored.age < retention.floor]:
        others = f" and {len(young) - 1:,} more" if len(young) > 1 else ""
        raise HansardError(
            f"nothing was deleted: {young[0]}{others} would go before the floor of {retention.floor.days} days. "
            "Regulation can require six months of logs; to keep less, lower it with --floor"
        )


def _step(stored: StoredSession, buckets: Buckets) -> Step:
    """For a session that is old enough. Raises if it is not certain that it may go."""
    if reason := stored.busy or _holds_on(stored, buckets):
        return Step(stored, reason=reason)
    if Bookmarks(stored.sid).notes:
        return Step(stored, reason="it has bookmarks")
    if not stored.sound:
        raise HansardError("some of its lines or times cannot be read, so its age is not certain")
    return Step(stored, "deleted")


def _step_in_root(stored: StoredSession, buckets: Buckets, options: Options) -> Step:
    step = _step(stored, buckets)
    if step.to and stored.tier != "hot" and stored.paths.warm.exists():
        check(stored.paths.warm)
    if step.to and stored.copy and buckets.still_has(stored.copy) and not options.include_shared:
        if stored.ownership is Ownership.UNKNOWN:
            return Step(stored, reason=stored.why_shared)
        step.keeps_archive = stored.ownership is Ownership.THEIRS
    return step


def _holds_on(stored: StoredSession, buckets: Buckets) -> str:
    return "; ".join(map(str, SessionHolds(stored.paths.hot, stored.sid, buckets).read().values()))


def _require_no_hold(stored: StoredSession, buckets: Buckets) -> None:
    """A long run leaves time for one to be placed."""
    if holds := _holds_on(stored, buckets):
        raise HansardError(f"{holds}; left as it is")


def _carry_out(report: Report, options: Options, forget: Forget, delete: Callable[[Step], None]) -> None:
    due = report.due
    # Before the data, so that a kill cannot leave behind what a deleted session said.
    forget(due)
    for number, step in enumerate(due):
        options.on_progress((1 + number / len(due)) / 2)
        with report.attempt(step):
            delete(step)
            step.done = True


def _delete_in_root(step: Step, workspace: Workspace) -> None:
    stored = step.stored
    paths = stored.paths
    _require_no_hold(stored, workspace.buckets)
    if not stored.unchanged():
        raise HansardError("it was written to just now; left as it is")
    if stored.copy:
        if not step.keeps_archive:
            workspace.buckets.discard(stored.copy)
        paths.stub.unlink()
    if stored.tier != "hot":
        paths.warm.unlink(missing_ok=True)
    # One rename, so that a kill cannot leave half a session. The store may have been slow, so look once more.
    if paths.hot.is_dir() and stored.unchanged():
        with workspace.scratch() as scratch:
            paths.hot.rename(scratch / "session")
