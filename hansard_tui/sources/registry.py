"""The sources, and which of them wrote a file."""

from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log, Problem
from hansard_tui.log.decode import MAX_LINE_BYTES, is_whole
from hansard_tui.log.events import Event
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.base import HEAD_LINES, FollowedFile, LogFile, SourceLog, first_records
from hansard_tui.sources.claude.log import ClaudeLog
from hansard_tui.sources.codex.log import CodexLog
from hansard_tui.sources.otlp.log import TraceLog
from hansard_tui.sources.pi.log import OpenClawLog, PiLog
from hansard_tui.sources.unknown import by_content, by_signature
from hansard_tui.sources.unpack import DAMAGED, open_unpacked, plain_path

SOURCES: tuple[type[SourceLog], ...] = (TraceLog, ClaudeLog, CodexLog, PiLog, OpenClawLog)

_HEAD_BYTES = 4096


def identify(path: Path) -> LogFile:
    """Raises `HansardError`, naming the format, for a file that we do not read."""
    try:
        with open_unpacked(path) as file:
            start = file.read1(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
        found = _recognise(path, start)
    except DAMAGED as error:
        raise HansardError(f"cannot read {path}: its compressed data is damaged or cut short ({error})") from None
    except OSError as error:
        raise HansardError(f"cannot read {path}: {error.strerror}") from None
    if found is None:
        *titles, last = ["Hansard sessions", *(source.title for source in SOURCES)]
        known = f"{', '.join(titles)} and {last}"
        where = f", if that shows in their first {HEAD_LINES} lines" if start.lstrip().startswith(b"{") else ""
        looks = by_signature(start) or by_content(start)
        raise HansardError(f"{path} looks like {looks}. {known} can be opened{where}.")
    return found


def open_file(path: Path) -> Log | None:
    """None for a Hansard segment."""
    file = identify(path)
    if file.source is None and path != plain_path(path):
        raise HansardError(f"{path} is a compressed Hansard segment; unpack it first")
    if file.source is None or (file.source is AwaitedLog and path.name.startswith("w_")):
        return None
    return file.source(path, file.sid)


def _recognise(path: Path, start: bytes) -> LogFile | None:
    for source in SOURCES:
        if source.opens(path, start):
            return LogFile(path, source, plain_path(path).stem)
    if by_signature(start):
        return None
    likely = None
    for record in first_records(path):
        if "v" in record and ("seq" in record or "sid" in record):
            return LogFile(path, None, path.stem)
        for found in filter(None, (source.recognise(record, path) for source in SOURCES)):
            if found.certain:
                return found
            likely = likely or found
    if likely is None and _unfinished(path, start):
        return LogFile(path, AwaitedLog, path.stem)
    return likely


def _unfinished(path: Path, start: bytes) -> bool:
    """Whether all that the file holds is blank, or the beginning of its first record."""
    if not start.lstrip().startswith(b"{"):
        return not start.strip()
    with open_unpacked(path) as file:
        line = file.readline(MAX_LINE_BYTES)
    return not (line.endswith(b"\n") or len(line) == MAX_LINE_BYTES or b"\r" in line.rstrip() or is_whole(line))


class AwaitedLog(SourceLog):
    """A file with no whole record yet. Once the content shows the format, all is passed on to that format's log."""

    format = "empty"

    def __init__(self, path: Path, sid: str) -> None:
        super().__init__(path, sid)
        self._file = FollowedFile(LineTail(path))
        self._log: Log | None = None

    def files(self) -> list[FollowedFile]:
        return [self._file]

    @property
    def progress(self) -> float:
        return self._log.progress if self._log else 1.0

    def read(self) -> list[Event]:
        log = self._log = self._log or self._decide()
        if log is None:
            return []
        events = log.read()
        self.format, self.sid, self.skipped, self.generation = log.format, log.sid, log.skipped, log.generation
        self.abilities = log.abilities
        return events

    def problems(self, *, settled: bool = True) -> list[Problem]:
        if self._log:
            return self._log.problems(settled=settled)
        torn = settled and self._file.tail.size and not self.notices
        return self.notices + ([self._file.problem("torn: it holds no whole record", 1)] if torn else [])

    def tails(self) -> list[LineTail]:
        return self._log.tails() if self._log else []

    def object(self, ref: str) -> bytes:
        return self._log.object(ref) if self._log else super().object(ref)

    def _decide(self) -> Log | None:
        size = self._file.tail.size
        self._file.poll()
        if self._file.tail.size == size:
            return None
        try:
            log = open_file(self.path)
        except HansardError as error:
            self.notices = [self._file.problem(str(error))]
            return None
        self.notices = [] if log else [self._file.problem("it has become a Hansard segment; open it again")]
        return None if isinstance(log, AwaitedLog) else log
