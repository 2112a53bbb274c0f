"""Decides which sessions move down, and moves them."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from datetime import timedelta
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.search.index import index_path, open_index
from hansard_tui.storage.bucket import Bucket, Buckets, local_folder
from hansard_tui.storage.catalog import list_hot
from hansard_tui.storage.move import move
from hansard_tui.storage.settings import Settings, remember
from hansard_tui.storage.steps import Report, Step
from hansard_tui.storage.stored import list_stored
from hansard_tui.storage.survey import Holding, survey
from hansard_tui.storage.workspace import locked


def tier(
    root: Path,
    settings: Settings,
    *,
    warm_after: timedelta | None,
    cold_after: timedelta | None,
    apply: bool = False,
    include_unended: bool = False,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Report:
    """Only plans, unless `apply`."""
    if warm_after is None and cold_after is None:
        raise HansardError("say when sessions move: --warm-after 3d, --cold-after 90d, or both")
    if cold_after is not None and settings.cold is None:
        raise HansardError("--cold-after needs a store: give --cold URL, or [cold] in the settings file")
    report, buckets = Report(root, dry_run=not apply), Buckets(settings)
    with locked(root, buckets) if apply else nullcontext() as workspace:
        holdings, report.others = survey(root, include_unended, lambda share: on_progress(share / 4))
        _check_store_is_apart(settings, holdings)
        report.steps = [_plan(holding, warm_after, cold_after) for holding in holdings]
        if workspace is None:
            return report
        with report.attempt():
            workspace.recover()
        due, reached = [step for step in report.steps if step.to], set[str]()
        listings = list_hot(root)
        for number, step in enumerate(due):
            on_progress((1 + 3 * number / len(due)) / 4)
            with report.attempt(step):
                bucket = _destination(step.holding, buckets, reached) if step.to == "cold" else None
                step.size_after, step.done = move(step.holding, workspace, bucket), True
        packed = {step.holding.parts.name for step in due if step.done and step.to == "warm"}
        _keep_indexed(root, listings, packed)
    return report


def _plan(holding: Holding, warm_after: timedelta | None, cold_after: timedelta | None) -> Step:
    if holding.fault or holding.last is None:
        return Step(holding, reason=holding.fault or holding.busy)
    warm, cold = (limit is not None and holding.age >= limit for limit in (warm_after, cold_after))
    target = "cold" if cold or holding.tier == "cold" else "warm"
    if not (warm or cold) or (target == holding.tier and not holding.scattered):
        return Step(holding)
    return Step(holding, reason=holding.busy) if holding.busy else Step(holding, target)


def _destination(holding: Holding, buckets: Buckets, reached: set[str]) -> Bucket:
    """A session that is cold already stays in its store."""
    if holding.copy:
        bucket = buckets.holding(holding.copy)
    else:
        assert buckets.settings.cold is not None
        bucket = buckets.at(buckets.settings.cold, create=True)
    if bucket.url not in reached:
        bucket.probe()
        remember(bucket.store)
        reached.add(bucket.url)
    return bucket


def _keep_indexed(root: Path, before: list[Listing], packed: set[str]) -> None:
    """Packing changes a session's stamp and not its events, so the next search need not read it again."""
    old = {listing.name: listing.stamp for listing in before if listing.name in packed}
    stamps = [(each.name, old[each.name], each.stamp) for each in list_stored(root) if each.name in old]
    if stamps and index_path(root).exists():
        with suppress(HansardError), open_index(root) as index:
            index.restamp(stamps)


def _check_store_is_apart(settings: Settings, holdings: list[Holding]) -> None:
    if folder := settings.cold and local_folder(settings.cold):
        above = {folder.resolve() / "index", *(folder.resolve() / "sessions/any").parents}
        for holding in holdings:
            if holding.parts.root.resolve() / holding.parts.name in above:
                raise HansardError(f"the cold store's files cannot lie inside the session {holding.parts.name}")
