"""Appends events to one writer's file: whole lines, in order, each chained to the one before."""

import atexit
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import SessionClosedError, WriterError
from hansard_tui.log.decode import MAX_LINE_BYTES, dumps
from hansard_tui.log.events import NOTE, WRITER_END, WRITER_START, Record
from hansard_tui.log.objects import ref_of
from hansard_tui.record.files import create, hold, make_folder, write_all
from hansard_tui.record.stamps import Stamps

FORMAT_VERSION = 1


class _Line(Struct, frozen=True, gc=False):
    """Where a segment has got to. It is one value, so that an interrupt cannot leave it half updated."""

    seq: int
    ref: str
    end: int


_NO_LINE = _Line(0, ref_of(b""), 0)


class SegmentWriter:
    """Safe across threads. A forked child leaves the parent's file alone, and starts its own when it first writes."""

    def __init__(self, directory: Path, sid: str, start: Record, stamps: Stamps) -> None:
        self.closed = False
        self.stamps = stamps
        self._directory = directory
        self._sid = sid
        self._start = start
        self._descriptor: int | None = None
        self._forked = False
        self._reset()
        _writers.add(self)
        self._open()

    def _reset(self) -> None:
        self.id = self.stamps.new_id("w")
        self.lost = 0
        self._lost_noted = 0
        self._last_loss = ""
        self._lock = threading.RLock()
        self._writing = False
        self._interruptions: deque[Callable[[], None]] = deque()
        self._last = _NO_LINE

    def append(self, kind: str, event_id: str, fields: Record) -> None:
        """On return the line is with the operating system, and outlives this process."""
        with self._lock:
            self.require_open()
            if self._writing:  # a signal handler or finaliser, in the middle of this thread's own line
                self._interruptions.append(partial(self.append, kind, event_id, fields))
                return
            try:
                self._writing = True
                if self._descriptor is None:
                    self._open()
                if self.lost > self._lost_noted:
                    self._note_losses()
                self._write(kind, event_id, fields)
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

    def close(self, reason: str) -> None:
        with self._lock:
            if self._writing:
                self._interruptions.append(partial(self.close, reason))
                return
            try:
                if self._descriptor is not None and not self.closed:
                    self.append(WRITER_END, self.stamps.new_id("e"), {"reason": reason})
            finally:
                self.closed = True
                self._release()

    def _open(self) -> None:
        path = self._directory / f"{self.id}.jsonl"
        try:
            self._descriptor = create(path, make_folder(self._directory))
        except OSError as error:
            raise WriterError(f"cannot create {path}: {error.strerror}") from error
        hold(self._descriptor)
        self._began = self.stamps.mono()
        meta = {"pid": os.getpid(), **self._start["meta"], "hansard_tui_format": FORMAT_VERSION}
        try:
            self._write(WRITER_START, self.id, {"writer_id": self.id, **self._start, "meta": meta})
        except BaseException:
            self._release()
            path.unlink()
            raise
        if self._forked:
            _close_at_exit(self)

    def _write(self, kind: str, event_id: str, fields: Record) -> None:
        last = self._last
        line = dumps(
            {
                "v": 3,
                "sid": self._sid,
                "w": self.id,
                "seq": last.seq + 1,
                "id": event_id,
                "ts": self.stamps.ts(),
                "mono": round(self.stamps.mono() - self._began, 6),
                "type": kind,
                **fields,
                "prev": last.ref,
            }
        )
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

    def _take_back(self, descriptor: int) -> None:
        """Removes a half-written line. Failing that, the next event starts a new segment and is not glued to it."""
        try:
            os.ftruncate(descriptor, self._last.end)
        except OSError:
            self._release()
            self.id, self._last = self.stamps.new_id("w"), _NO_LINE

    def _note_losses(self) -> None:
        missing = self.lost - self._lost_noted
        text = f"The recorder could not write {missing} event(s) before this one. Last cause: {self._last_loss}"
        self._write(NOTE, self.stamps.new_id("e"), {"text": text, "lost": missing, "redacted": []})
        self._lost_noted += missing

    def _release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def leave_to_parent(self) -> None:
        self._release()
        self._reset()
        self._forked = True

    def __del__(self) -> None:
        self._release()


def _close_at_exit(writer: SegmentWriter) -> None:
    """A worker never reaches the end of its parent's `with` block, and `multiprocessing` skips `atexit`."""
    atexit.register(writer.close, "exit")
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, writer.close, args=("exit",), exitpriority=0)


def _after_fork() -> None:
    for writer in list(_writers):
        writer.leave_to_parent()


_writers: "weakref.WeakSet[SegmentWriter]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
