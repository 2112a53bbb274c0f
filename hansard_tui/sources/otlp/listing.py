"""Lists the sessions of trace files, and opens one by its name."""

from collections import Counter
from functools import partial
from pathlib import Path
from urllib.parse import quote
from zlib import crc32

from hansard_tui.log.base import Listing
from hansard_tui.sources.detect import OTLP
from hansard_tui.sources.listing import ReadListing, measured
from hansard_tui.sources.otlp.log import ListedTraces, TraceLog
from hansard_tui.sources.otlp.snapshot import Key, snapshot
from hansard_tui.sources.otlp.spans import CONVERSATION

_MAX_NAME = 200  # a file system allows 255 bytes


def list_traces(paths: list[Path]) -> list[Listing]:
    """A session is at `FILE`, at `FILE/NAME` if it shares the file, or at `FOLDER/NAME` if it runs over several."""
    taken = snapshot(paths)
    sharers = Counter(file for part in taken.parts.values() for file in part.files)
    found: list[Listing] = []
    for key, part in taken.parts.items():
        file, name = min(part.files), _name_of(key)
        if len(part.files) > 1:
            path = file.parent / name
        elif sharers[file] > 1:
            path = file / name
        else:
            path, name = file, file.stem
        size, updated, _ = measured(part.files)
        # Stamped by content, so that a file's other conversations stay indexed while one grows.
        stamp, as_listed = taken.fingerprint(part), partial(ListedTraces, path, name, taken.index, part)
        found.append(ReadListing(name, path, "hot", OTLP, size, updated, stamp, as_listed))
    return found


def open_conversation(path: Path, paths: list[Path]) -> TraceLog | None:
    """The session of these files that the last part of `path` names."""
    parts = snapshot(paths).parts
    key = next((key for key in parts if path.name in (key, _name_of(key))), None)
    return None if key is None else TraceLog(path, _name_of(key), sorted(parts[key].files), key)


def may_name_conversations(path: Path) -> bool:
    """A look at the bytes, which spares a large file without conversations from being read before it is shown."""
    marks, carried = [name.encode() for name in CONVERSATION], b""
    with path.open("rb") as file:
        while block := file.read(1024 * 1024):
            block = carried + block
            if any(mark in block for mark in marks):
                return True
            carried = block[-100:]
    return False


def _name_of(key: Key) -> str:
    """Safe as one part of a path."""
    if isinstance(key, Path):
        return key.stem
    name = quote(key, safe="@:+=", errors="surrogatepass")
    if len(name) > _MAX_NAME:
        return f"{name[:_MAX_NAME]}-{crc32(name.encode()):08x}"
    return name if name.strip(".") else name.replace(".", "%2E")
