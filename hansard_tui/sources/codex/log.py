"""A Codex session: one rollout, and the rollouts of the subagents that it spawned."""

import os
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from hansard_tui.sources.codex.reader import CodexReader, Session
from hansard_tui.sources.detect import CODEX
from hansard_tui.sources.transcript import TranscriptLog


class CodexLog(TranscriptLog):
    format = CODEX
    shared: Session

    def start(self) -> CodexReader:
        self.shared = Session(self.sid, self.revisions, self.skipped)
        self._threads: dict[Path, str] = {}
        return CodexReader(self.path, self.shared, None)

    def subagent_reader(self, path: Path) -> CodexReader:
        return CodexReader(path, self.shared, self._threads[path])

    def subagent_files(self) -> list[Path]:
        """A rollout's name ends in its thread's id."""
        missing = self.shared.prompted.keys() - self._threads.values() - {self.sid}
        for folder in self._folders(missing) if missing else ():
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    pieces = entry.name.removesuffix(".jsonl").split("-")
                    thread = next(
                        filter(missing.__contains__, ("-".join(pieces[n:]) for n in range(len(pieces)))), None
                    )
                    if (
                        thread
                        and not entry.name.startswith(".")
                        and entry.is_file()
                        and folder / entry.name != self.path
                    ):
                        self._threads[folder / entry.name] = thread
                        missing.remove(thread)
        return list(self._threads)

    def _folders(self, threads: set[str]) -> list[Path]:
        """The parent's folder and, under `YYYY/MM/DD`, those of the days on which the subagents began."""
        here = self.path.absolute().parent
        folders = [self.path.parent]
        if len(here.parts) > 3 and "".join(here.parts[-3:]).isdigit():
            days: set[date] = {ts.date() for thread in threads if (ts := self.shared.prompted[thread][0].ts)}
            # Folders go by local time, and records by UTC.
            near = {day + timedelta(days=step) for day in days for step in (-1, 0, 1)}
            folders += [folder for day in sorted(near) if (folder := here.parents[2] / f"{day:%Y/%m/%d}") != here]
        return folders
