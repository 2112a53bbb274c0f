"""A file that was opened before its first record was written."""

from collections.abc import Callable
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log, Problem
from hansard_tui.log.events import Event
from hansard_tui.sources.base import Followed, SourceLog


class AwaitedLog(SourceLog):
    """Stands in until the content shows the format, and then passes everything on to that format's log."""

    format = "empty"

    def __init__(self, path: Path, reopen: Callable[[Path], Log | None]) -> None:
        super().__init__(path, path.stem)
        self._reopen = reopen
        self._file = Followed(path)
        self._log: Log | None = None

    def files(self) -> list[Followed]:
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

    def object(self, ref: str) -> bytes:
        return self._log.object(ref) if self._log else super().object(ref)

    def _decide(self) -> Log | None:
        size = self._file.tail.size
        self._file.poll()
        if self._file.tail.size == size:
            return None
        try:
            log = self._reopen(self.path)
        except HansardError as error:
            self.notices = [self._file.problem(str(error))]
            return None
        self.notices = [] if log else [self._file.problem("it has become a Hansard segment; open it again")]
        return None if isinstance(log, AwaitedLog) else log
