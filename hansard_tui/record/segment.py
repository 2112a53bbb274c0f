"""Appends events to one writer's file: whole lines, in order, each chained to the one before."""

import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from hansard_tui.log.decode import MAX_LINE_BYTES, dumps, format_time
from hansard_tui.log.events import NOTE, WRITER_END, WRITER_START, Record
from hansard_tui.log.objects import ref_of
from hansard_tui.record.errors import SessionClosedError, WriterError
from hansard_tui.record.files import create, hold, make_folder, write_all
from hansard_tui.record.ids import new_id

FORMAT_VERSION = 1


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _system_time() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 1_000_000_000)
    return f"{_second(seconds)}.{nanoseconds // 1000:06}Z"


class Sources:
    """Where `ts`, `mono` and ids come from. Given only a wall clock, `mono` follows it."""

    def __init__(
        self,
        monotonic: Callable[[], float] | None,
        wall: Callable[[], datetime] | None,
        ids: Callable[[str], str] | None,
    ) -> None:
        self.new_id = ids or new_id
        self.ts: Callable[[], str] = (lambda: format_time(wall())) if wall else _system_time
        self.mono: Callable[[], float] = monotonic or ((lambda: wall().timestamp()) if wall else time.monotonic)


class SegmentWriter:
    """Safe across threads. A forked child leaves the parent's file alone, and starts its own when it first writes."""

    def __init__(self, directory: Path, sid: str, start: Record, sources: Sources) -> None:
        self.closed = False
        self.sources = sources
        self._directory = directory
        self._sid = sid
        self._start = start
        self._descriptor: int | None = None
        self._forked = False
        self._reset()
        _writers.add(self)
        self._open()

    def _reset(self) -> None:
        self.id = self.sources.new_id("w")
        self.lost = 0
        self._lost_noted = 0
        self._last_loss = ""
        self._lock = threading.RLock()
        self._writing = False
        self._interruptions: deque[Callable[[], None]] = deque()
        # seq, hash and end offset of the last line: one value, so that an interrupt cannot leave it half updated.
        self._last = (0, ref_of(b""), 0)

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
                    self.append(WRITER_END, self.sources.new_id("e"), {"reason": reason})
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
        self._began = self.sources.mono()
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
        seq, prev, size = self._last
        line = dumps(
            {
                "v": 3,
                "sid": self._sid,
                "w": self.id,
                "seq": seq + 1,
                "id": event_id,
                "ts": self.sources.ts(),
                "mono": round(self.sources.mono() - self._began, 6),
                "type": kind,
                **fields,
                "prev": prev,
            }
        )
        if len(line) > MAX_LINE_BYTES:
            raise WriterError(f"a {kind} event is over the limit of {MAX_LINE_BYTES >> 20} MB for a line")
        assert self._descriptor is not None
        try:
            write_all(self._descriptor, line + b"\n")
            self._last = (seq + 1, ref_of(line), size + len(line) + 1)
        except OSError as error:
            self._take_back(self._descriptor)
            raise WriterError(f"cannot write a {kind} event in {self._directory}: {error.strerror}") from error
        except BaseException:
            self._take_back(self._descriptor)
            raise

    def _take_back(self, descriptor: int) -> None:
        """Removes a half-written line. Failing that, the next event starts a new segment and is not glued to it."""
        try:
            os.ftruncate(descriptor, self._last[2])
        except OSError:
            self._release()
            self.id, self._last = self.sources.new_id("w"), (0, ref_of(b""), 0)

    def _note_losses(self) -> None:
        missing = self.lost - self._lost_noted
        text = f"The recorder could not write {missing} event(s) before this one. Last cause: {self._last_loss}"
        self._write(NOTE, self.sources.new_id("e"), {"text": text, "lost": missing, "redacted": []})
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
    import atexit

    atexit.register(writer.close, "exit")
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, writer.close, args=("exit",), exitpriority=0)


def _after_fork() -> None:
    for writer in list(_writers):
        writer.leave_to_parent()


_writers: "weakref.WeakSet[SegmentWriter]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
