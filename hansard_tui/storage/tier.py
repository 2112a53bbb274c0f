"""Moves old sessions down. A source goes last, and only once its copy has been read back."""

import os
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from datetime import timedelta
from itertools import filterfalse
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.folder import FolderLog
from hansard_tui.sessions.session import Session
from hansard_tui.storage.archived import UnpackedRoot
from hansard_tui.storage.bucket import Bucket, Buckets, local_folder, new_key, slug_of
from hansard_tui.storage.catalog import list_hot, list_stored
from hansard_tui.storage.disk import files_under, publish
from hansard_tui.storage.holds import RootHolds, StoreHolds
from hansard_tui.storage.ownership import Ownership, write_stub
from hansard_tui.storage.pack import VERSION, Manifest, described, pack
from hansard_tui.storage.revisions import RevisionSweep, revision_files
from hansard_tui.storage.rows import SessionRows, session_rows
from hansard_tui.storage.settings import Settings, remember
from hansard_tui.storage.stub import STUB_VERSION, ColdCopy
from hansard_tui.storage.survey import Options, Report, Step, StoredSession, fingerprint, survey
from hansard_tui.storage.workspace import Workspace, locked

OnUpload = Callable[[Path, str, ColdCopy, SessionRows], None]  # a root, a session's name, its copy and its rows
Stamps = dict[str, str]  # by the session's name

_AT_ONCE = 4
_SMALL_BYTES = 32 * 1024 * 1024  # larger ones would multiply the memory and room needed, and keep Ctrl-C waiting


def tier(
    root: Path,
    settings: Settings,
    options: Options,
    *,
    warm_after: timedelta | None,
    cold_after: timedelta | None,
    on_upload: OnUpload,
    on_packed: Callable[[Path, Stamps, Stamps], None],
) -> Report:
    """`on_packed` is told the stamps of the sessions that went warm, before and after."""
    if warm_after is None and cold_after is None:
        raise HansardError("say when sessions move: --warm-after 3d, --cold-after 90d, or both")
    if cold_after is not None and settings.cold is None:
        raise HansardError("--cold-after needs a store: give --cold URL, or [cold] in the settings file")
    report, buckets = Report(root, dry_run=not options.apply), Buckets(settings)
    with locked(root, buckets) if options.apply else nullcontext() as workspace:
        sweep = RevisionSweep(root)
        sessions, report.others = survey(root, options, progress_share=1 / 4)
        _check_store_is_apart(settings, sessions)
        report.steps = [_plan(stored, warm_after, cold_after, options) for stored in sessions]
        if workspace is None:
            return report
        with report.attempt():
            workspace.recover()
        due = report.due
        reached: set[str] = set()
        before = {listing.name: listing.stamp for listing in list_hot(root)}

        def move(step: Step) -> None:
            with report.attempt(step):
                bucket = _destination(step.stored, buckets, reached) if step.to == "cold" else None
                sweep.expect_to_lose(step.stored)
                step.size_after = _move(step, workspace, bucket, on_upload)
                step.done = True

        with closing(_carried_out(move, due)) as moves:
            for number, _ in enumerate(moves, 1):
                options.on_progress((1 + 3 * number / len(due)) / 4)
        with report.attempt():
            report.revisions = sweep.run(report, workspace)
        packed = before.keys() & {step.stored.paths.name for step in due if step.done and step.to == "warm"}
        on_packed(root, before, {each.name: each.stamp for each in list_stored(root) if each.name in packed})
    return report


def _carried_out(move: Callable[[Step], None], steps: list[Step]) -> Generator[None, None, None]:
    """Yields after each. Packing a small session is mostly waiting for the disk, so several of those go at once."""

    def is_small(step: Step) -> bool:
        return step.stored.tier == "hot" and step.to == "warm" and step.stored.size <= _SMALL_BYTES

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(move, filter(is_small, steps))
    yield from map(move, filterfalse(is_small, steps))


def _plan(stored: StoredSession, warm_after: timedelta | None, cold_after: timedelta | None, options: Options) -> Step:
    if stored.fault or stored.last is None:
        return Step(stored, reason=stored.fault or stored.busy)
    warm, cold = (limit is not None and stored.age >= limit for limit in (warm_after, cold_after))
    target = "cold" if cold or stored.tier == "cold" else "warm"
    if not (warm or cold) or (target == stored.tier and not stored.scattered):
        return Step(stored)
    if stored.busy:
        return Step(stored, reason=stored.busy)
    if options.include_shared:
        return Step(stored, target)
    # Merging a late segment replaces the archive.
    if stored.ownership is Ownership.UNKNOWN:
        return Step(stored, reason=stored.why_shared)
    return Step(stored, target, keeps_archive=stored.ownership is Ownership.THEIRS)


def _destination(stored: StoredSession, buckets: Buckets, reached: set[str]) -> Bucket:
    """A session that is cold already stays in its store."""
    if stored.copy:
        bucket = buckets.bucket_of(stored.copy)
    else:
        assert buckets.settings.cold is not None
        bucket = buckets.at(buckets.settings.cold, create=True)
    if bucket.url not in reached:
        bucket.probe()
        remember(bucket.store)
        reached.add(bucket.url)
    return bucket


def _check_store_is_apart(settings: Settings, sessions: list[StoredSession]) -> None:
    if folder := settings.cold and local_folder(settings.cold):
        above = {folder.resolve() / "index", folder.resolve() / "holds", *(folder.resolve() / "sessions/any").parents}
        for stored in sessions:
            if stored.paths.root.resolve() / stored.paths.name in above:
                raise HansardError(f"the cold store's files cannot lie inside the session {stored.paths.name}")


def _move(step: Step, workspace: Workspace, bucket: Bucket | None, on_upload: OnUpload) -> int:
    """To the bucket or, without one, to the warm tier. Gives the archive's size."""
    stored = step.stored
    paths = stored.paths
    assert stored.last is not None
    with workspace.scratch() as scratch:
        folder = paths.hot
        files = {name: folder / name for name in stored.hot_files}
        revisions = revision_files(folder)
        before = None
        if stored.tier != "hot":
            unpacked = UnpackedRoot(scratch, paths.name)
            unpacked.add_archived(paths, workspace.buckets)
            unpacked.add_hot(files)
            folder = unpacked.session
            files = files_under(folder)
            before = unpacked.manifests[0]
            revisions |= files_under(unpacked.revisions)
        manifest = described(Manifest(VERSION, paths.name, stored.sid, stored.last, stored.sound), files, revisions)
        if stored.copy and before and (before.files, before.revisions) == (manifest.files, manifest.revisions):
            size = stored.copy.size  # a run that was cut short had got this far
        else:
            archive = scratch / "archive"
            pack(manifest, files, revisions, archive)
            size = archive.stat().st_size
            if not stored.unchanged():
                raise HansardError("it was written to while it was being packed; left as it is")
            if bucket:
                _upload(step, manifest, archive, folder, bucket, workspace, on_upload)
            else:
                _publish(archive, paths.warm, stored)
    if bucket:
        paths.warm.unlink(missing_ok=True)
    _remove_hot(stored)
    return size


def _upload(
    step: Step,
    manifest: Manifest,
    archive: Path,
    folder: Path,
    bucket: Bucket,
    workspace: Workspace,
    on_upload: OnUpload,
) -> None:
    from hansard_tui.storage.parquet import by_day, write_table

    stored = step.stored
    replaced = None if step.keeps_archive else stored.copy
    scratch = archive.parent
    whole = session_rows(Session(FolderLog(folder)).read_all())
    days = by_day(whole.rows, manifest.last)
    place = bucket.url, slug_of(manifest.name), new_key(manifest.last), sorted(days)
    copy = ColdCopy(STUB_VERSION, *place, archive.stat().st_size, manifest.sid, manifest.sound)
    write_stub(copy, workspace.root, scratch / "stub")
    for day, some in days.items():  # all before any upload, since one may be refused
        write_table(some, manifest.name, whole, copy, scratch / day)
    workspace.doubt(copy, scratch)
    for day in days:
        bucket.upload(scratch / day, copy.table(day))
    _copy_holds(stored, bucket)
    bucket.upload(archive, copy.archive)
    if replaced:
        workspace.doubt(replaced, scratch)
    _publish(scratch / "stub", stored.paths.stub, stored)
    workspace.settle(copy, keep=True)
    on_upload(workspace.root, manifest.name, copy, whole)
    _copy_holds(stored, bucket)  # any that were placed during the upload
    if replaced:
        workspace.settle(replaced, keep=False)


def _copy_holds(stored: StoredSession, bucket: Bucket) -> None:
    StoreHolds(bucket, stored.sid).add_missing(RootHolds(stored.paths.root, stored.sid).read())


def _publish(draft: Path, target: Path, stored: StoredSession) -> None:
    """No one may read it who could not read every file that went into it."""
    paths = stored.paths
    sources = [paths.hot / name for name in stored.hot_files] + [paths.warm, paths.stub]
    stats = [path.stat() for path in sources if path.exists()]
    mode = 0o666
    for stat in stats:
        mode &= stat.st_mode
        if stat.st_gid != stats[0].st_gid:
            mode &= 0o707
    for folder in {path.parent for path in sources if path.exists()} - {paths.root}:
        mode &= (folder.stat().st_mode & 0o111) * 6
    with suppress(PermissionError):
        os.chown(draft, stats[0].st_uid if os.geteuid() == 0 else -1, stats[0].st_gid)
    draft.chmod(mode if draft.stat().st_gid == stats[0].st_gid else mode & 0o707)
    assert stored.last is not None
    with suppress(OSError, OverflowError):
        os.utime(draft, (stored.last.timestamp(),) * 2)
    publish(draft, target)


def _remove_hot(stored: StoredSession) -> None:
    """Only the files that were packed, as they were packed. A segment that came meanwhile stays."""
    folder = stored.paths.hot
    for name, packed in stored.hot_files.items():
        if fingerprint(folder / name) == packed:
            (folder / name).unlink()
    for directory, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(directory).rmdir()
