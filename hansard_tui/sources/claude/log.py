"""A Claude Code session: `<id>.jsonl`, and the subagents under `<id>/subagents/`."""

from contextlib import suppress
from pathlib import Path

from hansard_tui.conversation.agent import MAIN
from hansard_tui.conversation.values import dig
from hansard_tui.log.events import Record
from hansard_tui.sources.base import LogFile, first_records
from hansard_tui.sources.claude.reader import ClaudeReader, ToolCalls
from hansard_tui.sources.transcript import TranscriptLog
from hansard_tui.sources.unpack import plain_path
from hansard_tui.wire.content import string

# Bookkeeping that can open a transcript, each with a field that only Claude Code gives it.
_OPENERS = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}


class ClaudeLog(TranscriptLog):
    format = "claude-code"
    title = "Claude Code transcripts"
    delegation = rb'"name": ?"(?:Task|Agent|SendMessage)", ?"input"'

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        kind, sid, agent = (string(record.get(name)) for name in ("type", "sessionId", "agentId"))
        if kind and "uuid" in record and ("parentUuid" in record or "sessionId" in record):
            if agent and record.get("isSidechain") is True:
                return LogFile(path, cls, f"agent-{agent}", sid)
            forked_from = string(dig(record, "forkedFrom", "sessionId"))
            return LogFile(path, cls, sid or plain_path(path).stem, forked_from=forked_from)
        if kind and (_OPENERS.get(kind) in record or "sessionId" in record) and "traceSchema" not in record:
            return LogFile(path, cls, sid or plain_path(path).stem, certain=False)
        return None

    @classmethod
    def hidden_files(cls, path: Path) -> list[Path]:
        with suppress(OSError, ValueError):
            return _agent_files(plain_path(path).with_suffix("") / "subagents", "**/")
        return []

    def start(self) -> ClaudeReader:
        self._calls = ToolCalls()
        self._strangers: set[Path] = set()  # other sessions' subagents
        return ClaudeReader(self.path, self, self._calls, MAIN)

    def new_subagents(self) -> list[ClaudeReader]:
        paths = self.hidden_files(self.path)
        if self._calls.delegating:
            # Some versions put subagents among the sessions, and name the parent only inside.
            paths += filter(self._is_ours, _agent_files(self.path.parent))
        return [self._subagent(path) for path in paths if path not in self.readers]

    def _subagent(self, path: Path) -> ClaudeReader:
        return ClaudeReader(path, self, self._calls, "sub-" + plain_path(path).stem.removeprefix("agent-"))

    def _is_ours(self, path: Path) -> bool:
        if path in self._strangers or path in self.readers:
            return False
        with suppress(OSError):
            for record in first_records(path):
                file = self.recognise(record, path)
                if file and file.certain:
                    if file.parent != self.sid:
                        self._strangers.add(path)
                    return file.parent == self.sid
        return False


def _agent_files(folder: Path, below: str = "") -> list[Path]:
    """One of each: the plain file, if it is there beside the compressed one."""
    paths = sorted(filter(Path.is_file, folder.glob(below + "agent-*.jsonl*")), reverse=True)
    return sorted({plain_path(path): path for path in paths if plain_path(path).suffix == ".jsonl"}.values())
