"""A Codex session: one rollout, and the rollouts of the subagents that it spawned."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from hansard_tui.conversation.values import dig
from hansard_tui.log.events import Record
from hansard_tui.sources.base import LogFile
from hansard_tui.sources.codex.reader import CodexReader, Threads
from hansard_tui.sources.transcript import TranscriptLog
from hansard_tui.wire.content import string

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


class CodexLog(TranscriptLog):
    format = "codex"
    title = "Codex rollouts"

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        payload = record.get("payload")
        if record.get("type") not in _TYPES or not isinstance(payload, dict):
            return None
        if record["type"] != "session_meta":
            return LogFile(path, cls, path.stem)
        parent = dig(payload, "source", "subagent", "thread_spawn", "parent_thread_id")
        return LogFile(path, cls, string(payload.get("id")) or path.stem, string(parent))

    def start(self) -> CodexReader:
        self._threads = Threads(found={self.sid})
        return CodexReader(self.path, self, self._threads, None)

    def new_subagents(self) -> Iterator[CodexReader]:
        """A rollout's name ends in its thread's id."""
        missing = self._threads.prompted.keys() - self._threads.found
        for folder in self._folders(missing) if missing else ():
            with suppress(OSError):
                for path in sorted(folder.iterdir()):
                    pieces = path.name.removesuffix(".jsonl").split("-")
                    endings = ("-".join(pieces[start:]) for start in range(len(pieces)))
                    thread = next(filter(missing.__contains__, endings), None)
                    if thread and not path.name.startswith(".") and path != self.path and path.is_file():
                        missing.remove(thread)
                        self._threads.found.add(thread)
                        yield CodexReader(path, self, self._threads, thread)

    def _folders(self, threads: set[str]) -> list[Path]:
        """The parent's folder and, under `YYYY/MM/DD`, those of the days on which the subagents began."""
        here = self.path.absolute().parent
        folders = [self.path.parent]
        if len(here.parts) > 3 and "".join(here.parts[-3:]).isdigit():
            days: set[date] = {ts.date() for thread in threads if (ts := self._threads.prompted[thread][0].action.ts)}
            # Folders go by local time, and records by UTC.
            near = {day + timedelta(days=step) for day in days for step in (-1, 0, 1)}
            folders += [folder for day in sorted(near) if (folder := here.parents[2] / f"{day:%Y/%m/%d}") != here]
        return folders
