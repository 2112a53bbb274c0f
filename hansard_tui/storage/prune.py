"""Deletes old sessions from every tier, with their index entries."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.search.index import forget
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.storage.bucket import Buckets
from hansard_tui.storage.pack import check
from hansard_tui.storage.revisions import unused_revisions
from hansard_tui.storage.settings import Settings
from hansard_tui.storage.steps import Report, Step
from hansard_tui.storage.survey import Holding, survey
from hansard_tui.storage.workspace import Workspace, locked

FLOOR = timedelta(days=184)  # the longest that six calendar months can be
_REVISION_GRACE = timedelta(days=1)


def prune(
    root: Path,
    settings: Settings,
    *,
    older_than: timedelta,
    floor: timedelta = FLOOR,
    apply: bool = False,
    include_unended: bool = False,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Report:
    """Only plans, unless `apply`. Raises, with nothing deleted, if it would take a session younger than `floor`."""
    report = Report(root, dry_run=not apply)
    with locked(root, Buckets(settings)) if apply else nullcontext() as workspace:
        holdings, report.others = survey(root, include_unended, lambda share: on_progress(share / 2))
        report.steps = [_plan(holding, older_than) for holding in holdings]
        due = [step for step in report.steps if step.to]
        if young := [step.holding.parts.name for step in due if step.holding.age < floor]:
            others = f" and {len(young) - 1:,} more" if len(young) > 1 else ""
            raise HansardError(
                f"nothing was deleted: {young[0]}{others} would go before the floor "
                f"of {floor.days} days. Regulation can require six months of logs; to keep less, lower it with --floor"
            )
        if workspace:
            with report.attempt():
                workspace.recover()
            # Entries go before the data, so that a kill cannot leave what a deleted session said in an index.
            _forget(root, [step.holding for step in due])
            for number, step in enumerate(due):
                on_progress((1 + number / len(due)) / 2)
                with report.attempt(step):
                    _delete(step.holding, workspace)
                    step.done = True
        with report.attempt():
            gone = set() if apply else {step.holding.parts.hot for step in due}
            for path in unused_revisions(root, gone, max(older_than, _REVISION_GRACE)):
                if apply:
                    path.unlink()
                report.revisions += 1
    return report


def _plan(holding: Holding, older_than: timedelta) -> Step:
    if holding.fault or holding.last is None:
        return Step(holding, reason=holding.fault or holding.busy)
    if holding.age < older_than:
        return Step(holding)
    if holding.busy:
        return Step(holding, reason=holding.busy)
    try:
        if Bookmarks(holding.sid).notes:
            return Step(holding, reason="it has bookmarks")
        if not holding.sound:
            raise HansardError("some of its lines or times cannot be read, so its age is not certain")
        if holding.tier != "hot" and holding.parts.warm.exists():
            check(holding.parts.warm)
    except (HansardError, OSError) as error:
        holding.fault = str(error)
        return Step(holding, reason=holding.fault)
    return Step(holding, "deleted")


def _forget(root: Path, holdings: list[Holding]) -> None:
    forget(root, [holding.parts.name for holding in holdings])
    copies = [holding.copy for holding in holdings if holding.copy]
    for store in {copy.store for copy in copies}:
        forget(store, [copy.label for copy in copies])


def _delete(holding: Holding, workspace: Workspace) -> None:
    parts = holding.parts
    if not holding.unchanged():
        raise HansardError("it was written to just now; left as it is")
    if holding.copy:
        workspace.buckets.discard(holding.copy)
        parts.stub.unlink()
    if holding.tier != "hot":
        parts.warm.unlink(missing_ok=True)
    # One rename, so that a kill cannot leave half a session. The store may have been slow, so look once more.
    if parts.hot.is_dir() and holding.unchanged():
        with workspace.scratch() as scratch:
            parts.hot.rename(scratch / "session")
