"""Which sessions a file of traces holds, or the files of one folder together."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote
from zlib import crc32

from msgspec import Struct, field

from hansard_tui.sources.otlp.files import Piece
from hansard_tui.sources.otlp.index import Index
from hansard_tui.sources.otlp.steps import Step
from hansard_tui.sources.unpack import plain_path

_MAX_NAME = 200  # a file system allows 255 bytes

# A conversation's id. Traces without one form a session for each file, and go by its path.
Key = str | Path
Stamp = tuple[int, int, int] | None


class TracedSession(Struct):
    """One session of some files."""

    steps: list[Step] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)  # all that hold a span of its traces
    unfinished: list[Step] = field(default_factory=list)  # shown with it only when its file is opened whole


class Snapshot(Struct):
    """Files as they were when they were listed. It is shared, and so is read no further until it is handed over."""

    stamps: dict[Path, Stamp]
    index: Index
    parts: dict[Key, TracedSession] = field(default_factory=dict)

    def current(self, paths: list[Path]) -> bool:
        return all(path in self.stamps and self.stamps[path] == _stamp(path) for path in paths)

    def hand_over(self, paths: list[Path]) -> bool:
        """Whether the caller may go on reading into the index. Nobody else then finds the snapshot current."""
        if self.stamps.keys() != set(paths):
            return False
        self.stamps = {}
        return True

    def fingerprint(self, part: TracedSession) -> str:
        """Changes when any span of a session's traces does, or one of its files is damaged."""
        traces = dict.fromkeys(step.span.trace for step in part.steps + part.unfinished)
        pieces = [piece for trace in traces for piece in _pieces(self.index, trace)]
        checksum = 0
        for piece in pieces:
            with suppress(OSError):
                checksum = crc32(piece.read(), checksum)
        sound = not any(self.index.files[path].problems(settled=False) for path in part.files)
        return f"{len(pieces)}:{checksum}:{sound}"


# A session is opened just after its files were listed, and they should be read once.
_recent: list[Snapshot] = []


def recent_snapshot(paths: list[Path], key: Key | None = None) -> Snapshot | None:
    """One of just these files, or of more if the session `key` lies in just these."""
    for known in _recent:
        part = None if key is None else known.parts.get(key)
        if (part.files if part else known.stamps.keys()) == set(paths) and known.current(paths):
            return known
    return None


def snapshot(paths: list[Path]) -> Snapshot:
    taken = recent_snapshot(paths) or _read(paths)
    _recent[:] = [taken, *(known for known in _recent if known.stamps.keys() != taken.stamps.keys())][:2]
    return taken


def key_of(step: Step, trace: list[Step]) -> Key:
    return step.conversation or trace[0].span.place.tail.path


def name_of(key: Key) -> str:
    """Safe as one part of a path."""
    if isinstance(key, Path):
        return plain_path(key).stem
    name = quote(key, safe="@:+=", errors="surrogatepass")
    if len(name) > _MAX_NAME:
        return f"{name[:_MAX_NAME]}-{crc32(name.encode()):08x}"
    return name if name.strip(".") else name.replace(".", "%2E")


def _pieces(index: Index, trace: str) -> list[Piece]:
    spans = index.traces[trace].values()
    return [span.place for span in spans] + [part.piece for span in spans for part in span.parts]


def _stamp(path: Path) -> Stamp:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _read(paths: list[Path]) -> Snapshot:
    taken = Snapshot({path: _stamp(path) for path in paths}, index := Index(paths))
    for file in index.files.values():
        file.poll()
    for _ in index.catch_up({}):
        pass
    index.reader.bodies.forget()
    for trace, steps in index.steps.items():
        holders = {piece.tail.path for piece in _pieces(index, trace)} if len(paths) > 1 else paths
        for step in steps:
            key = key_of(step, steps)
            part = taken.parts.get(key) or taken.parts.setdefault(key, TracedSession())
            part.steps.append(step)
            part.files.update(holders)
    _absorb_unfinished(taken)
    # A file in which nothing was understood is listed too, so that opening it says so.
    listed = {path for part in taken.parts.values() for path in part.files}
    for path in sorted(index.puzzling_files() - listed):
        taken.parts[path] = TracedSession(files={path})
    return taken


def _absorb_unfinished(taken: Snapshot) -> None:
    """A trace whose root span is yet to come does not make two sessions of a file with one conversation.

    The file is then listed whole, and opening it shows that trace too.
    """
    keys_in: dict[Path, list[Key]] = {}
    for key, part in taken.parts.items():
        for file in part.files:
            keys_in.setdefault(file, []).append(key)
    for file, keys in keys_in.items():
        if len(keys) == 2 and file in keys and all(taken.parts[key].files == {file} for key in keys):
            traces = {step.span.trace for step in taken.parts[file].steps}
            if all(span.parent for trace in traces for span in taken.index.traces[trace].values()):
                unfinished = taken.parts.pop(file).steps
                taken.parts[next(key for key in keys if key != file)].unfinished = unfinished
