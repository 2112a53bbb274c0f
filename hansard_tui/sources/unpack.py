"""Reads a compressed log as if it were not."""

import gzip
import re
import zlib
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from tempfile import SpooledTemporaryFile
from weakref import finalize

import zstandard

from hansard_tui.log.tail import LineTail

ENDINGS = (".gz", ".zst", ".zstd")
DAMAGED = (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError)
MAX_UNPACKED_BYTES = 2 * 1024**3

_GZIP = b"\x1f\x8b"
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # the second opens a frame of metadata
_IN_MEMORY_BYTES = 8 * 1024 * 1024
_BLOCK_BYTES = 64 * 1024


def is_compressed(start: bytes) -> bool:
    return start.startswith(_GZIP) or _ZSTANDARD.match(start) is not None


def open_unpacked(path: Path) -> BufferedIOBase:
    """Reading may raise any of `DAMAGED`."""
    file = path.open("rb")
    start = file.peek(4)
    if start.startswith(_GZIP):
        file.close()
        return gzip.open(path)
    if is_compressed(start):
        return BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
    return file


def plain_path(path: Path) -> Path:
    """Without the ending that compression added."""
    return path.with_suffix("") if path.suffix in ENDINGS else path


class CopiedTail(LineTail):
    """For lines that cannot be read in place. They are copied to memory or, if many, to a file without a name."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.parts = [path]  # the files whose change shows that the log is live
        self.fault: str | None = None  # why the copy stops early
        self.is_full = False  # unlike data that is cut short, this does not mend as the file grows
        self.copy = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self.copy.close)

    def append(self, data: bytes) -> bool:
        """False if there is no room for more."""
        if self.copy.seek(0, 2) + len(data) > MAX_UNPACKED_BYTES:
            self.fault = f"cannot be read past its first {MAX_UNPACKED_BYTES >> 20:,} MB; unpack it to read the rest"
            self.is_full = True
            return False
        self.copy.write(data)
        return True

    def bytes_at(self, start: int, count: int) -> bytes:
        self.copy.seek(start)
        return self.copy.read(max(count, 0))


class UnpackedTail(CopiedTail):
    def _measure(self) -> tuple[object, int]:
        before, (identity, _) = self.stamp, super()._measure()
        if self.stamp != before:
            self.fault, self.is_full = None, False
            self.copy.truncate(0)
            try:
                with open_unpacked(self.path) as file:
                    while (block := file.read1(_BLOCK_BYTES)) and self.append(block):
                        pass
            except DAMAGED as error:
                self.fault = f"its compressed data is damaged or cut short ({error})"
            except OSError:
                self.stamp = ()  # so that it is tried again
                raise
        return identity, self.copy.seek(0, 2)


def tail_of(path: Path) -> LineTail:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError:  # polling says why
        start = b""
    return UnpackedTail(path) if is_compressed(start) else LineTail(path)
