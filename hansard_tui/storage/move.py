"""Moves one session down. Its source goes last, and only once the copy has been read back."""

import os
from contextlib import suppress
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.folder import FolderLog
from hansard_tui.search.chunks import chunked
from hansard_tui.search.index import Indexed, open_index
from hansard_tui.sessions.session import Session
from hansard_tui.storage.assemble import Assembly
from hansard_tui.storage.bucket import Bucket, new_key, slug_of
from hansard_tui.storage.disk import files_under, publish
from hansard_tui.storage.extract import rows_of
from hansard_tui.storage.pack import VERSION, Manifest, describe, pack
from hansard_tui.storage.revisions import revision_files
from hansard_tui.storage.stub import STUB_VERSION, Copy, stub_of
from hansard_tui.storage.survey import Holding, fingerprint
from hansard_tui.storage.workspace import Workspace


def move(holding: Holding, workspace: Workspace, bucket: Bucket | None) -> int:
    """To the bucket or, without one, to the warm tier. Gives the archive's size."""
    parts = holding.parts
    assert holding.last is not None
    with workspace.scratch() as scratch:
        folder, files = parts.hot, {name: parts.hot / name for name in holding.hot_files}
        revisions, before = revision_files(parts.hot), None
        if holding.tier != "hot":
            assembly = Assembly(scratch, parts.name)
            assembly.add_archived(parts, workspace.buckets)
            assembly.add_hot(files)
            folder, files, before = assembly.session, files_under(assembly.session), assembly.manifests[0]
            revisions |= files_under(assembly.revisions)
        manifest = Manifest(
            VERSION, parts.name, holding.sid, holding.last, holding.sound, describe(files), describe(revisions)
        )
        if holding.copy and before and (before.files, before.revisions) == (manifest.files, manifest.revisions):
            size = holding.copy.size  # a run that was cut short had got this far
        else:
            archive = scratch / "archive"
            pack(manifest, files, revisions, archive)
            size = archive.stat().st_size
            if not holding.unchanged():
                raise HansardError("it was written to while it was being packed; left as it is")
            if bucket:
                _upload(holding, manifest, archive, folder, bucket, workspace)
            else:
                _publish(archive, parts.warm, holding)
    if bucket:
        parts.warm.unlink(missing_ok=True)
    _remove_hot(holding)
    return size


def _upload(
    holding: Holding, manifest: Manifest, archive: Path, folder: Path, bucket: Bucket, workspace: Workspace
) -> None:
    from hansard_tui.storage.parquet import by_day, write_table

    scratch, rows = archive.parent, rows_of(Session(FolderLog(folder)).read_all())
    days = by_day(rows, manifest.last)
    place = bucket.url, slug_of(manifest.name), new_key(manifest.last), sorted(days)
    copy = Copy(STUB_VERSION, *place, archive.stat().st_size, manifest.sid, manifest.sound)
    (scratch / "stub").write_bytes(stub_of(copy))
    workspace.doubt(copy, scratch)
    for day, some in days.items():
        write_table(some, manifest.name, len(rows), copy, scratch / "table")
        bucket.upload(scratch / "table", copy.table(day))
    bucket.upload(archive, copy.archive)
    if holding.copy:
        workspace.doubt(holding.copy, scratch)
    _publish(scratch / "stub", holding.parts.stub, holding)
    workspace.settle(copy, keep=True)
    # This machine can then search the session even while the store is down.
    with suppress(HansardError), open_index(workspace.root) as index:
        index.put([Indexed(manifest.name, copy.key, manifest.sound, chunked(rows))])
    if holding.copy:
        workspace.settle(holding.copy, keep=False)


def _publish(draft: Path, target: Path, holding: Holding) -> None:
    """No one may read it who could not read every file that went into it."""
    parts = holding.parts
    sources = [parts.hot / name for name in holding.hot_files] + [parts.warm, parts.stub]
    stats = [path.stat() for path in sources if path.exists()]
    mode = 0o666
    for stat in stats:
        mode &= stat.st_mode if stat.st_gid == stats[0].st_gid else stat.st_mode & 0o707
    for folder in {path.parent for path in sources if path.exists()} - {parts.root}:
        mode &= (folder.stat().st_mode & 0o111) * 6
    with suppress(PermissionError):
        os.chown(draft, stats[0].st_uid if os.geteuid() == 0 else -1, stats[0].st_gid)
    draft.chmod(mode if draft.stat().st_gid == stats[0].st_gid else mode & 0o707)
    assert holding.last is not None
    with suppress(OSError, OverflowError):
        os.utime(draft, (holding.last.timestamp(),) * 2)
    publish(draft, target)


def _remove_hot(holding: Holding) -> None:
    """Only the files that were packed, as they were packed. A segment that came meanwhile stays."""
    folder = holding.parts.hot
    for name, packed in holding.hot_files.items():
        if fingerprint(folder / name) == packed:
            (folder / name).unlink()
    for directory, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(directory).rmdir()
