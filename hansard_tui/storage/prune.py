"""Deletes old sessions from every tier, with their index entries."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.storage.bucket import Buckets
from hansard_tui.storage.pack import check
from hansard_tui.storage.revisions import unused_revisions
from hansard_tui.storage.settings import Settings
from hansard_tui.storage.survey import Report, Step, StoredSession, survey
from hansard_tui.storage.workspace import Workspace, locked

FLOOR = timedelta(days=184)  # the longest that six calendar months can be
_REVISION_GRACE = timedelta(days=1)

Forget = Callable[[Path | str, list[str]], None]  # erases sessions from the index of a root or a store


def prune(
    root: Path,
    settings: Settings,
    *,
    older_than: timedelta,
    floor: timedelta = FLOOR,
    apply: bool = False,
    include_unended: bool = False,
    on_progress: Callable[[float], None],
    forget: Forget,
) -> Report:
    """Only plans, unless `apply`. Raises, with nothing deleted, if it would take a session younger than `floor`."""
    report = Report(root, dry_run=not apply)
    with locked(root, Buckets(settings)) if apply else nullcontext() as workspace:
        sessions, report.others = survey(root, include_unended, lambda share: on_progress(share / 2))
        report.steps = [_plan(stored, older_than) for stored in sessions]
        due = [step for step in report.steps if step.to]
        if young := [step.stored.paths.name for step in due if step.stored.age < floor]:
            others = f" and {len(young) - 1:,} more" if len(young) > 1 else ""
            raise HansardError(
                f"nothing was deleted: {young[0]}{others} would go before the floor "
                f"of {floor.days} days. Regulation can require six months of logs; to keep less, lower it with --floor"
            )
        if workspace:
            with report.attempt():
                workspace.recover()
            # Entries go before the data, so that a kill cannot leave what a deleted session said in an index.
            _forget(root, [step.stored for step in due], forget)
            for number, step in enumerate(due):
                on_progress((1 + number / len(due)) / 2)
                with report.attempt(step):
                    _delete(step.stored, workspace)
                    step.done = True
        with report.attempt():
            gone = set() if apply else {step.stored.paths.hot for step in due}
            for path in unused_revisions(root, gone, max(older_than, _REVISION_GRACE)):
                if apply:
                    path.unlink()
                report.revisions += 1
    return report


def _plan(stored: StoredSession, older_than: timedelta) -> Step:
    if stored.fault or stored.last is None:
        return Step(stored, reason=stored.fault or stored.busy)
    if stored.age < older_than:
        return Step(stored)
    if stored.busy:
        return Step(stored, reason=stored.busy)
    try:
        if Bookmarks(stored.sid).notes:
            return Step(stored, reason="it has bookmarks")
        if not stored.sound:
            raise HansardError("some of its lines or times cannot be read, so its age is not certain")
        if stored.tier != "hot" and stored.paths.warm.exists():
            check(stored.paths.warm)
    except (HansardError, OSError) as error:
        stored.fault = str(error)
        return Step(stored, reason=stored.fault)
    return Step(stored, "deleted")


def _forget(root: Path, sessions: list[StoredSession], forget: Forget) -> None:
    forget(root, [stored.paths.name for stored in sessions])
    copies = [stored.copy for stored in sessions if stored.copy]
    for store in {copy.store for copy in copies}:
        forget(store, [copy.label for copy in copies])


def _delete(stored: StoredSession, workspace: Workspace) -> None:
    paths = stored.paths
    if not stored.unchanged():
        raise HansardError("it was written to just now; left as it is")
    if stored.copy:
        workspace.buckets.discard(stored.copy)
        paths.stub.unlink()
    if stored.tier != "hot":
        paths.warm.unlink(missing_ok=True)
    # One rename, so that a kill cannot leave half a session. The store may have been slow, so look once more.
    if paths.hot.is_dir() and stored.unchanged():
        with workspace.scratch() as scratch:
            paths.hot.rename(scratch / "session")
