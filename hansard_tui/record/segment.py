"""Appends events to one writer's file: whole lines, in order, each chained to the one before."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import SessionClosedError, WriterError
from hansard_tui.log.decode import MAX_LINE_BYTES, dumps
from hansard_tui.log.events import NOTE, WRITER_END, WRITER_START, Record
from hansard_tui.log.objects import ref_of
from hansard_tui.record.claims import Claim
from hansard_tui.record.earlier import OtherWriters, records_with
from hansard_tui.record.files import APPEND, create, hold, make_folder, write_all
from hansard_tui.record.process import after_fork, at_exit, share_of_descriptors
from hansard_tui.record.stamps import Stamps
from hansard_tui.record.syncing import Unsynced, hurry, logger, shared

FORMAT_VERSION = 2

_LOOK_AROUND_S = 1.0
# To check that the file is still in place is a quarter of an event's cost, so events in a burst share one check.
_PAUSE_S = 8e-6
_BURST_S = 250e-6
_MOST_DESCRIPTORS = 256
_HEARTBEAT_S = 600


class _Line(Struct, frozen=True, gc=False):
    """Where a segment has got to. It is one value, so that an interrupt cannot leave it half updated."""

    seq: int
    ref: str
    end: int


_Event = tuple[str, str, Record]  # the arguments of `append`
_NO_LINE = _Line(0, ref_of(b""), 0)


class SegmentWriter:
    """Safe across threads. A forked child leaves the parent's file alone, and starts its own when it first writes."""

    def __init__(self, directory: Path, sid: str, start: Record, stamps: Stamps) -> None:
        self.closed = False
        self.forked = False
        self.stamps = stamps
        self.unsynced = Unsynced(directory.parent)
        self._directory = directory
        self._sid = sid
        self._start = start
        self._descriptor: int | None = None
        self._claim: Claim | None = None  # in place of the descriptor, while that is given up
        self._reset()
        _writers[self] = None
        with self._lock:
            self._create()

    def _reset(self) -> None:
        self.lost = 0
        self._lost_noted = 0
        self._last_loss = ""
        self._lock = threading.RLock()
        self._writing = False
        self._interruptions: deque[Callable[[], None]] = deque()
        self._seen: list[str] = []  # other writers, for the next line to name
        self._disturbed: str | None = None  # what happened to the previous segment, until a note has said so
        self._to_write_again: list[_Event] = []  # went into it when it may have been deleted already
        self._next_segment()

    def _next_segment(self) -> None:
        self._release()
        self.id = self.stamps.new_id("w")
        self._path = str(self._directory / f"{self.id}.jsonl")
        self._last = _NO_LINE
        self._wrote_at = self._burst_ends = -inf
        self._unchecked: list[_Event] = []  # written since the last check

    def append(self, kind: str, event_id: str, fields: Record) -> None:
        """On return the line is with the operating system, and outlives this process."""
        with self._lock:
            if self.closed:
                self.require_open()
            if self._writing:  # a signal handler or finaliser, in the middle of this thread's own line
                self._interruptions.append(partial(self.append, kind, event_id, fields))
                return
            try:
                self._writing = True
                now = time.monotonic()
                in_burst = now - self._wrote_at < _PAUSE_S and now < self._burst_ends and kind != WRITER_END
                if not in_burst:
                    self._check_place()
                if kind == WRITER_END and not self._last.seq and not self._to_write_again:
                    return  # not worth making a folder again that someone has cleared away
                if self._descriptor is None:
                    self._open()
                if self._disturbed or self._to_write_again or self.lost > self._lost_noted:
                    self._note_trouble()
                self._write(kind, event_id, fields)
                if in_burst:
                    self._unchecked.append((kind, event_id, fields))
            except WriterError as error:
                self.count_loss(str(error))
                raise
            finally:
                self._writing = False
                while self._interruptions:
                    self._interruptions.popleft()()

    def require_open(self) -> None:
        if self.closed:
            raise SessionClosedError(f"session {self._sid} is closed, so nothing more can be recorded")

    def count_loss(self, reason: str) -> None:
        """Has the log say, as soon as it can be written to, that an event is missing."""
        with self._lock:
            self.lost += 1
            self._last_loss = reason

    def close(self, reason: str, wait: bool = False) -> None:
        with self._lock:
            if self._writing:
                self._interruptions.append(partial(self.close, reason, wait))
                return
            try:
                if self._last.seq and not self.closed:
                    self.append(WRITER_END, self.stamps.new_id("e"), {"reason": reason})
            finally:
                self.closed = True
                self._release()
        if wait:
            self.sync()
        else:
            hurry()

    def sync(self) -> None:
        self.unsynced.wait()
        shared.wait()

    def _open(self) -> None:
        if not self._last.seq:
            self._create()
            return
        _descriptors.make_room()
        try:
            self._take(os.open(self._path, APPEND))
        except OSError as error:
            raise WriterError(f"cannot open {self._path} again: {error.strerror}") from error

    def _create(self) -> None:
        _descriptors.make_room()
        try:
            descriptor = create(self._path, make_folder(self._directory))
        except OSError as error:
            raise WriterError(f"cannot create {self._path}: {error.strerror}") from error
        self._take(descriptor)
        self._inode = os.fstat(descriptor).st_ino
        self._others = OtherWriters(self._directory, self._sid, f"{self.id}.jsonl")
        self._began = self.stamps.mono()
        self._look_at = -inf
        meta = {"pid": os.getpid(), **self._start["meta"], "hansard_tui_format": FORMAT_VERSION}
        try:
            self._write(WRITER_START, self.id, {"writer_id": self.id, **self._start, "meta": meta})
        except BaseException:
            self._release()
            Path(self._path).unlink()
            raise
        self.unsynced.add(self._directory)
        for folder in self._directory.parents[:2]:
            shared.add(folder)
        if self.forked:  # a worker never reaches the end of its parent's `with` block
            at_exit(partial(self.close, "exit", wait=True))

    def _take(self, descriptor: int) -> None:
        self._descriptor = descriptor
        hold(descriptor)
        self._claim = None
        _descriptors.holders[self] = None

    def _check_place(self) -> None:
        if self._last.seq and not self._is_in_place():
            self._abandon()
        else:
            self._unchecked.clear()
            self._burst_ends = time.monotonic() + _BURST_S

    def _is_in_place(self) -> bool:
        try:
            found = os.stat(self._path)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:  # as after dropping privileges; the descriptor still works
            return True
        return found.st_ino == self._inode and found.st_size == self._last.end

    def _abandon(self) -> None:
        """No reader would find what we added to this file, so the rest goes in a new segment."""
        self._disturbed = (
            f"{self.id}.jsonl was moved, deleted or changed after line {self._last.seq}, while it was open"
        )
        logger.warning("hansard-tui: in %s, %s", self._directory, self._disturbed)
        if self._descriptor is not None:
            with suppress(OSError, WriterError):
                self._end_where_it_is(self._descriptor)
        self._seen.append(self.id)
        self._next_segment()

    def _end_where_it_is(self, descriptor: int) -> None:
        file = os.fstat(descriptor)
        if not file.st_nlink:
            self._to_write_again += self._unchecked
        elif file.st_size == self._last.end:
            self._write(WRITER_END, self.stamps.new_id("e"), {"reason": "moved"})
            os.fsync(descriptor)

    def _write(self, kind: str, event_id: str, fields: Record) -> None:
        last = self._last
        ts = self.stamps.ts()
        mono = self.stamps.mono() - self._began
        record = {
            "v": 3,
            "sid": self._sid,
            "w": self.id,
            "seq": last.seq + 1,
            "id": event_id,
            "ts": ts,
            "mono": round(mono * 1e6) / 1e6,
            "type": kind,
            **fields,
        }
        if mono >= self._look_at or kind == WRITER_END:
            self._look_at = mono + _LOOK_AROUND_S
            self._seen += self._others.new()
        if self._seen:
            record["saw"] = sorted(set(self._seen))
        record["prev"] = last.ref
        line = dumps(record)
        if len(line) > MAX_LINE_BYTES:
            raise WriterError(f"a {kind} event is over the limit of {MAX_LINE_BYTES >> 20} MB for a line")
        assert self._descriptor is not None
        try:
            write_all(self._descriptor, line + b"\n")
            self._last = _Line(last.seq + 1, ref_of(line), last.end + len(line) + 1)
        except BaseException as error:
            self._take_back(self._descriptor)
            if isinstance(error, OSError):
                raise WriterError(f"cannot write a {kind} event in {self._directory}: {error.strerror}") from error
            raise
        self._seen = []
        self.unsynced.add(self._path)
        self._wrote_at = time.monotonic()

    def _take_back(self, descriptor: int) -> None:
        """Removes a half-written line. Failing that, the next event starts a new segment and is not glued to it."""
        try:
            os.ftruncate(descriptor, self._last.end)
        except OSError:
            self._next_segment()

    def _note_trouble(self) -> None:
        if self._disturbed:
            self._note(f"{self._disturbed}. Its writer carries on here.")
            self._disturbed = None
        while self._to_write_again:
            kind, event_id, fields = self._to_write_again[0]
            if not any(record["id"] == event_id for record in records_with(self._directory, event_id)):  # in a copy
                self._write(kind, event_id, fields)
            del self._to_write_again[0]
        if missing := self.lost - self._lost_noted:
            text = f"The recorder could not write {missing} event(s) before this one. Last cause: {self._last_loss}"
            self._note(text, lost=missing)
            self._lost_noted += missing

    def _note(self, text: str, **more: int) -> None:
        self._write(NOTE, self.stamps.new_id("e"), {"text": text, **more, "redacted": []})

    def _release(self, claim: Claim | None = None) -> None:
        self._claim = claim
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            _descriptors.holders.pop(self, None)
            with suppress(OSError):
                os.close(descriptor)

    def give_up_descriptor(self) -> None:
        """Until the next event. A writer that is busy keeps it."""
        if self._lock.acquire(blocking=False):
            try:
                if not self._writing and self._descriptor is not None:
                    self._release(Claim(self._directory.parent, self._inode))
                    self._burst_ends = -inf
                    self.show_life()
            finally:
                self._lock.release()

    def show_life(self) -> None:
        """Where a claim cannot be made or seen, only the file's time tells `tier` and `prune` to wait."""
        if self._descriptor is None and not self.closed:
            with suppress(OSError):
                os.utime(self._path)

    def leave_to_parent(self) -> None:
        self._reset()
        self.unsynced.start_over()
        self.forked = True

    def __del__(self) -> None:
        self._release()


class _Descriptors:
    """Holds all open segments together to a quarter of the process's limit on open files."""

    def __init__(self) -> None:
        self.holders: weakref.WeakKeyDictionary[SegmentWriter, None] = weakref.WeakKeyDictionary()  # oldest first
        self._heartbeat: threading.Thread | None = None

    def make_room(self) -> None:
        excess = len(self.holders) + 1 - share_of_descriptors(4, _MOST_DESCRIPTORS)
        if excess <= 0:
            return
        for holder in self.holders.keyrefs()[:excess]:
            if writer := holder():
                writer.give_up_descriptor()
        if not (self._heartbeat and self._heartbeat.is_alive()):
            self._heartbeat = threading.Thread(target=_show_life, name="hansard-tui heartbeat", daemon=True)
            with suppress(RuntimeError):  # the program is ending
                self._heartbeat.start()


def _show_life() -> None:
    while True:
        time.sleep(_HEARTBEAT_S)
        for writer in _all_writers():
            writer.show_life()


def _all_writers() -> list[SegmentWriter]:
    return [writer for held in _writers.keyrefs() if (writer := held())]


def _after_fork() -> None:
    for writer in _all_writers():
        writer.leave_to_parent()


# Unlike a weak set, this can be listed while another thread adds to it.
_writers: weakref.WeakKeyDictionary[SegmentWriter, None] = weakref.WeakKeyDictionary()
_descriptors = _Descriptors()
after_fork(_after_fork)
