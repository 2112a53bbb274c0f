"""The archive of one session: a zstd-compressed tar whose first member lists and hashes the rest.

Tar headers are read here, one block at a time, because `tarfile` lets an archive choose how much memory to take.
"""

import hashlib
import shutil
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated

import msgspec
import zstandard
from msgspec import Meta, Struct
from msgspec.structs import replace

from hansard_tui.errors import HansardError
from hansard_tui.log.base import REVISIONS
from hansard_tui.log.events import DAWN
from hansard_tui.storage.stub import check_version

VERSION = 1
MANIFEST_NAME = ".hansard-archive.json"
MAX_MANIFEST_BYTES = 256 * 1024 * 1024
MAX_UNPACKED_BYTES = 64 * 1024**3
MAX_NAME_BYTES = 1024
_LEVEL = 9
_WINDOW_LOG = 27  # far enough back to fold the history that each request repeats; the most that `zstd -d` takes
_STEP = 1024 * 1024
_SOME_HASH = hashlib.sha256().hexdigest()


class Entry(Struct):
    path: str
    size: Annotated[int, Meta(ge=0)]
    sha256: str


class Manifest(Struct):
    version: int
    name: str  # the session's folder
    sid: str
    last: Annotated[datetime, Meta(tz=True)]  # the time of its last event
    sound: bool  # whether every line could be read
    files: list[Entry] = []
    revisions: list[Entry] = []

    def members(self) -> list[tuple[str, Entry]]:
        """Each file with its name in the tar, which is where it would lie in a root."""
        groups = ((self.name, self.files), (REVISIONS, self.revisions))
        return [(f"{folder}/{entry.path}", entry) for folder, entries in groups for entry in entries]


def describe(files: Mapping[str, Path]) -> list[Entry]:
    entries = []
    for name, path in sorted(files.items()):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            entries.append(Entry(name, file.tell(), digest))
    return entries


def described(manifest: Manifest, files: Mapping[str, Path], revisions: Mapping[str, Path]) -> Manifest:
    """With these files listed. A session that is past a limit is refused before any of them is read."""

    def unread(some: Mapping[str, Path]) -> list[Entry]:
        return [Entry(name, path.stat().st_size, _SOME_HASH) for name, path in some.items()]

    _listing(replace(manifest, files=unread(files), revisions=unread(revisions)))
    return replace(manifest, files=describe(files), revisions=describe(revisions))


def _listing(manifest: Manifest) -> bytes:
    try:
        _check_manifest(manifest)
        listing = msgspec.json.encode(manifest)
        _check_listing_size(len(listing))
    except ValueError as error:
        raise HansardError(f"it cannot be archived: {error}") from None
    return listing


def pack(manifest: Manifest, files: Mapping[str, Path], revisions: Mapping[str, Path], target: Path) -> None:
    """Write what the manifest lists, then read it all back. Raises unless every file has the listed hash."""
    listing = _listing(manifest)
    members = manifest.members()
    sources = [files[entry.path] for entry in manifest.files] + [revisions[entry.path] for entry in manifest.revisions]
    # Sized to the session: a small one is then not slowed by tables made for a large one.
    size = len(listing) + sum(entry.size + 2 * tarfile.BLOCKSIZE for _, entry in members)
    parameters = zstandard.ZstdCompressionParameters.from_level(
        _LEVEL, source_size=size, window_log=min(_WINDOW_LOG, size.bit_length() + 1), enable_ldm=1, write_checksum=1
    )
    with (
        target.open("wb") as file,
        zstandard.ZstdCompressor(compression_params=parameters).stream_writer(file) as stream,
    ):
        stream.write(_header(MANIFEST_NAME, len(listing), manifest.last) + listing + _padding(len(listing)))
        for (name, entry), source in zip(members, sources, strict=True):
            stream.write(_header(name, entry.size, manifest.last))
            with source.open("rb") as content:
                shutil.copyfileobj(content, stream, _STEP)
            stream.write(_padding(entry.size))
        stream.write(bytes(2 * tarfile.BLOCKSIZE))
    check(target)


def read_manifest(archive: Path) -> Manifest:
    with archive.open("rb") as file:
        return manifest_in(file, str(archive))


def manifest_in(file: IO[bytes], shown_as: str) -> Manifest:
    """Reads no further than it has to."""
    with _reading(file, shown_as) as stream:
        return _manifest(stream)


def check(archive: Path) -> Manifest:
    """Read every file and compare its hash, without writing anything."""
    with archive.open("rb") as file, _reading(file, str(archive)) as stream:
        manifest = _manifest(stream)
        for name, entry in manifest.members():
            _copy(stream, name, entry, len)
    return manifest


def unpack(archive: Path, session: Path, revisions: Path, shown_as: str | None = None) -> Manifest:
    """Fill two new folders. Only plain files are ever made, so no name can lead out of them."""
    session.mkdir(parents=True)
    revisions.mkdir(parents=True)
    with archive.open("rb") as source, _reading(source, shown_as or str(archive)) as stream:
        manifest = _manifest(stream)
        members = manifest.members()
        if sum(entry.size for _, entry in members) > shutil.disk_usage(session).free:
            raise HansardError(f"the temporary folder has too little room to unpack {shown_as or archive}")
        for number, (name, entry) in enumerate(members):
            target = (session if number < len(manifest.files) else revisions) / entry.path
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                _copy(stream, name, entry, file.write)
    return manifest


def _header(name: str, size: int, moment: datetime) -> bytes:
    info = tarfile.TarInfo(name)
    info.size = size
    info.mode = 0o600
    info.mtime = max(0, int(moment.timestamp()))
    return info.tobuf(tarfile.GNU_FORMAT, "utf-8")


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


@contextmanager
def _reading(file: IO[bytes], shown_as: str) -> Iterator[IO[bytes]]:
    with zstandard.ZstdDecompressor().stream_reader(file) as stream:
        try:
            yield stream
        except (ValueError, OSError, RecursionError, tarfile.TarError, zstandard.ZstdError) as error:
            raise HansardError(f"{shown_as} is not a readable archive: {error}") from None


def _exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ValueError("it ends early")
    return data


def _next_size(stream: IO[bytes], name: str) -> int:
    """The size of the next member, which has to be a plain file of this name."""
    info = tarfile.TarInfo.frombuf(_exactly(stream, tarfile.BLOCKSIZE), "utf-8", "replace")
    found = info.name
    if info.type == tarfile.GNUTYPE_LONGNAME and 0 < info.size <= MAX_NAME_BYTES + 1:
        found = _exactly(stream, info.size + len(_padding(info.size))).rstrip(b"\0").decode()
        info = tarfile.TarInfo.frombuf(_exactly(stream, tarfile.BLOCKSIZE), "utf-8", "replace")
    if info.type != tarfile.REGTYPE or found != name:
        raise ValueError(f"it holds {found!r} where the plain file {name!r} should be")
    return info.size


def _manifest(stream: IO[bytes]) -> Manifest:
    size = _next_size(stream, MANIFEST_NAME)
    _check_listing_size(size)
    listing = _exactly(stream, size + len(_padding(size)))[:size]
    check_version(listing, VERSION)
    manifest = msgspec.json.decode(listing, type=Manifest)
    _check_manifest(manifest)
    return manifest


def _check_listing_size(size: int) -> None:
    if not 0 <= size <= MAX_MANIFEST_BYTES:
        raise ValueError(f"its list of files is over {MAX_MANIFEST_BYTES // 1024**2} MB")


def _check_name(name: str) -> None:
    if {"", ".", ".."} & set(name.split("/")) or "\0" in name:
        raise ValueError(f"the name {name!r} could lead out of its folder")
    if "\\" in name:
        raise ValueError(f"the name {name!r} has a backslash, which could lead out of its folder")
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        raise ValueError(f"the name {name!r} is not UTF-8") from None
    if size > MAX_NAME_BYTES:
        raise ValueError(f"the name that ends in {name[-60:]!r} is over {MAX_NAME_BYTES} bytes")


def _check_manifest(manifest: Manifest) -> None:
    if not DAWN <= manifest.last <= datetime.max.replace(tzinfo=UTC):
        raise ValueError("the time of its last event is out of range")
    members = manifest.members()
    for name, _ in members:
        _check_name(name)
    if sum(entry.size for _, entry in members) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it holds over {MAX_UNPACKED_BYTES // 1024**3} GB")


def _copy(stream: IO[bytes], name: str, entry: Entry, write: Callable[[bytes], object]) -> None:
    if _next_size(stream, name) != entry.size:
        raise ValueError(f"{name} does not have its listed size")
    digest = hashlib.sha256()
    for start in range(0, entry.size, _STEP):
        block = _exactly(stream, min(_STEP, entry.size - start))
        digest.update(block)
        write(block)
    if digest.hexdigest() != entry.sha256:
        raise ValueError(f"{name} does not have its listed hash")
    _exactly(stream, len(_padding(entry.size)))
