"""Tamper evidence for a session: its chains, its objects and its digest, checked as it grows."""

import os
from collections import deque
from collections.abc import Iterator
from hashlib import sha256
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from hansard_tui.errors import ObjectError
from hansard_tui.integrity.hashchain import HashChain, record_of
from hansard_tui.log.base import Problem
from hansard_tui.log.decode import parse_time
from hansard_tui.log.edits import BUSY_SHARE, Patrol
from hansard_tui.log.events import NOTE, WRITER_END, Event
from hansard_tui.log.objects import is_ref, object_path, object_refs, ref_of
from hansard_tui.log.revision import revision_refs
from hansard_tui.log.schema import fits
from hansard_tui.log.segment import FORMAT_MARK, Segment, segment_paths
from hansard_tui.log.tail import LineTail
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.session import Session

INTACT: Final = "intact"
UNCHAINED: Final = "unchained"
PARTLY_CHAINED: Final = "partly chained"
BROKEN: Final = "broken"

_REF = b'"sha256:'
_SAW = b'"saw"'
_IDLE_SHARE = 0.001  # of a core, for looking at objects whose folders have not changed


def _is_linked(line: bytes) -> bool:
    link = record_of(line).get("prev") if _REF in line else None
    return isinstance(link, str) and link.startswith("sha256:")


class _Wanted(NamedTuple):
    """An object, and the line that names it."""

    ref: str
    is_revision: bool
    file: str
    line: int
    ts: object


class _SegmentCheck:
    """Skims a segment until a line shows that it is chained, and then checks it from the top."""

    def __init__(self, tail: LineTail) -> None:
        self.chain: HashChain | None = None
        self.saw: dict[str, Problem] = {}  # other writers that it names, each with what to say if it is not found
        self._tail = tail
        self._checked = 0
        self._hashed = 0
        self._content = sha256()

    @property
    def behind(self) -> bool:
        return self._checked < self._tail.lines_read

    def advance(self, *, hash_too: bool, objects_too: bool) -> list[_Wanted]:
        first = self._checked + 1
        block, count = self._tail.block(first)
        self._checked += count
        if hash_too and first == self._hashed + 1:
            self._hash(block, count)
        marked = first == 1 and FORMAT_MARK in block.lstrip().partition(b"\n")[0]
        if not (self.chain or marked or _REF in block):
            return []
        lines = (block.split(b"\n") + [b""] * count)[:count]  # padded, in case the file was cut since it was read
        if self.chain:
            self.chain.extend(lines)
        elif marked or any(map(_is_linked, lines)):
            self.chain, self._checked = HashChain(self._tail.path.name, self._tail.line), 0
            return []
        if _SAW in block:
            self._note_writers(lines, first)
        if not objects_too:
            return []
        naming = [(line, n) for n, line in enumerate(lines, first) if b'"model.' in line or b'"output_ref"' in line]
        return [wanted for line, number in naming for wanted in self._wanted(line, number)]

    def content_hash(self) -> str:
        """The SHA-256 of the lines read, as if the file had LF line ends and no blank lines."""
        while self._hashed < self._tail.lines_read:
            self._hash(*self._tail.block(self._hashed + 1))
        return self._content.hexdigest()

    def _note_writers(self, lines: list[bytes], first: int) -> None:
        for number, line in enumerate(lines, first):
            record = record_of(line) if _SAW in line else {}
            if not record.get("saw") or not fits(record["saw"], list[str] | None):
                continue
            for w in record["saw"]:
                text = f"missing: this writer saw the segment of {w[:80]}, which is not here"
                at = parse_time(record.get("ts"))
                self.saw.setdefault(w, Problem("missing_segment", text, self._tail.path.name, number, at=at))

    def _hash(self, block: bytes, count: int) -> None:
        if b"\r" in block or not block.endswith(b"\n") or any(map(bytes.isspace, BytesIO(block))):
            block = b"".join(line.removesuffix(b"\r") + b"\n" for line in block.split(b"\n") if line.strip())
        self._content.update(block)
        self._hashed += count

    def _wanted(self, line: bytes, number: int) -> list[_Wanted]:
        record = record_of(line)
        place = self._tail.path.name, number, record.get("ts")
        return [_Wanted(ref, ref == record.get("rev"), *place) for ref in object_refs(record)]


class Integrity(Tracker):
    """Judges the lines that a session has read, each once. Only our own format can be chained."""

    def __init__(self, session: Session, *, with_digest: bool = False, with_objects: bool = True) -> None:
        """`with_digest` works the digest out along the way, which spares it a second read."""
        self._with_digest = with_digest
        self._with_objects = with_objects
        self._log = session.log
        super().__init__(session)

    def steps(self) -> Iterator[None]:
        for check in self._current():
            while self._wanted or check.behind:
                if self._wanted:
                    wanted = self._wanted.popleft()
                    if wanted.ref not in self._seen:
                        self._check_object(wanted)
                else:
                    self._wanted += check.advance(hash_too=self._with_digest, objects_too=self._with_objects)
                yield

    def all_problems(self, *, settled: bool) -> list[Problem]:
        """Ours and the reader's: all that puts the log in doubt."""
        self._current()
        return [*self.problems, *self._reader_problems(settled), *self._lost_events(), *self._after_footers()]

    @property
    def state(self) -> str:
        if self._bad_objects or any(check.chain and check.chain.broken for check in self._checks.values()):
            return BROKEN
        if self._missing_segments():
            return BROKEN
        if not self.chained_segments:
            return UNCHAINED
        if self._generation:  # we saw it rewritten, however well it is linked now
            return BROKEN
        return PARTLY_CHAINED if self.unchecked_files else INTACT

    @property
    def problems(self) -> list[Problem]:
        """Changed lines, missing segments, then bad objects."""
        chains = [check.chain for check in self._checks.values() if check.chain]
        changed = [problem for chain in chains for problem in chain.problems()]
        return [*changed, *self._missing_segments(), *self._bad_objects.values()]

    @property
    def chained_segments(self) -> list[Segment]:
        return [segment for segment, check in self._checks.items() if check.chain]

    @property
    def unchecked_files(self) -> list[str]:
        """Those that have no chain, or cannot be read."""
        unchained = [segment.name for segment, check in self._checks.items() if check.chain is None]
        return sorted({*unchained, *self._unreadable_files()})

    @property
    def objects_checked(self) -> int:
        return len(self._seen)

    @property
    def digest(self) -> str | None:
        """One hash over every line of every segment; None unless all can be read. Its first use may read them all."""
        if self._unreadable_files():
            return None
        hashes = sorted({check.content_hash() for check in self._current()})
        return ref_of("".join(f"{content}\n" for content in hashes).encode()) if hashes else None

    def start_over(self) -> None:
        self._generation = self._log.generation
        self._checks: dict[Segment, _SegmentCheck] = {}
        self._wanted: deque[_Wanted] = deque()
        self._seen: dict[str, _Wanted] = {}
        self._bad_objects: dict[str, Problem] = {}
        self._notes_read: set[Event] = set()
        self._losses: list[Problem] = []

    def _reader_problems(self, settled: bool) -> list[Problem]:
        return self.session.problems(settled=settled)

    def _unreadable_files(self) -> list[str]:
        return [segment.name for segment in (*self._log.segments, *self._log.empty_segments) if segment.error]

    def _missing_segments(self) -> list[Problem]:
        missing: dict[str, Problem] = {}
        here = {segment.w for segment in self._checks}
        for check in self._checks.values():
            check.saw = {w: problem for w, problem in check.saw.items() if w not in here}
            missing |= check.saw
        if missing:  # one may have come since the folder was listed, or be waiting to be read
            for path in segment_paths(next(iter(self._checks)).tail.path.parent):
                missing.pop(path.stem, None)
        return list(missing.values())

    def _lost_events(self) -> list[Problem]:
        """The recorder notes what it could not write, as on a full disk. The chain and numbering show no gap there."""
        notes = self.session.index.of_type(NOTE)
        unread = (note for note in reversed(notes) if note not in self._notes_read)
        for note in reversed(list(islice(unread, len(notes) - len(self._notes_read)))):
            self._notes_read.add(note)
            if type(lost := note.record().get("lost")) is int and lost > 0:
                text = f"lost: the recorder could not write {lost:,} event{'s' * (lost > 1)} before this line"
                self._losses.append(Problem("lost_events", text, note.origin.name, note.line, at=note.at))
        return self._losses

    def _after_footers(self) -> Iterator[Problem]:
        """Our recorder writes nothing after `writer.end`, so what follows one was added, however well it is linked."""
        ends: dict[object, list[Event]] = {}
        for end in self.session.index.of_type(WRITER_END):
            ends.setdefault(end.origin, []).append(end)
        for file in self.chained_segments:
            if (own := ends.get(file)) and (len(own) > 1 or not file.ended):
                text = "added: the writer had ended on the line before"
                yield Problem("after_footer", text, file.name, own[0].line + 1, at=own[0].at)

    def _current(self) -> list[_SegmentCheck]:
        if self._generation != self._log.generation:
            self.start_over()
        for segment in self._log.segments:
            if segment not in self._checks:
                self._checks[segment] = _SegmentCheck(segment.tail)
        return list(self._checks.values())

    def _check_object(self, wanted: _Wanted) -> None:
        self._seen[wanted.ref] = wanted
        self._bad_objects.pop(wanted.ref, None)
        try:
            if wanted.is_revision:
                parts = revision_refs(wanted.ref, self._log.object)[1:]
                self._wanted += [wanted._replace(ref=part, is_revision=False) for part in parts]
            else:
                self._log.object(wanted.ref)
        except ObjectError as error:
            at = parse_time(wanted.ts)
            self._bad_objects[wanted.ref] = Problem("bad_object", str(error), wanted.file, wanted.line, at=at)


class ChainIntegrity(Integrity):
    """Of the lines alone. A session owns one, so that asking again costs nothing."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, with_objects=False)

    def _reader_problems(self, settled: bool) -> list[Problem]:
        """Without repeated ids, which take an index of every event to find."""
        return self._log.problems(settled=settled)


class LiveIntegrity(Integrity):
    """Also checks an object again whenever its file changes, goes or comes back."""

    def start_over(self) -> None:
        super().start_over()
        self._folders = self._log.object_folders
        self._folder_stamps = list(map(_stamp, self._folders))
        self._stamps: dict[str, object] = {}  # of each object's file, when it was checked
        self._patrol = Patrol(self._check_changed_objects)

    def steps(self) -> Iterator[None]:
        yield from super().steps()
        if self._seen:
            folders_changed = self._folder_stamps != list(map(_stamp, self._folders))
            yield from self._patrol.steps(BUSY_SHARE if folders_changed else _IDLE_SHARE)

    def _check_object(self, wanted: _Wanted) -> None:
        self._stamps[wanted.ref] = self._stamp_of(wanted.ref)
        super()._check_object(wanted)

    def _check_changed_objects(self) -> Iterator[None]:
        self._folder_stamps = list(map(_stamp, self._folders))
        any_changed = False
        for ref in list(self._seen):
            # One that was bad may be a delta on an earlier one that has just come back.
            if self._stamps[ref] != self._stamp_of(ref) or (any_changed and ref in self._bad_objects):
                any_changed = True
                self._check_object(self._seen[ref])
            yield

    def _stamp_of(self, ref: str) -> object:
        stamps = (_stamp(object_path(folder, ref)) for folder in self._folders)
        return is_ref(ref) and next(filter(None, stamps), None)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
