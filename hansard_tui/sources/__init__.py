"""Other tools' logs, read as our events. A source is imported only when one of its files is opened."""

from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing, Log
from hansard_tui.sources.detect import CLAUDE, CODEX, EMPTY, HANSARD, OTLP, identify
from hansard_tui.sources.listing import list_folder, trace_files


def open_source(path: Path) -> Log | None:
    """The log in a file, or the conversation that `FILE/NAME` or `FOLDER/NAME` names.

    None for a Hansard segment or any other path. A file that is empty so far is waited for.
    Raises `HansardError`, naming the format, for a file that we do not read.
    """
    if not path.is_file():
        return None if path.exists() else _open_conversation(path)
    head = identify(path)
    if head.format == HANSARD or (head.format == EMPTY and path.name.startswith("w_")):
        return None
    if head.format == EMPTY:
        from hansard_tui.sources.awaited import AwaitedLog

        return AwaitedLog(path, open_source)
    if head.format == CLAUDE:
        from hansard_tui.sources.claude.log import ClaudeLog

        return ClaudeLog(path, head.sid)
    if head.format == CODEX:
        from hansard_tui.sources.codex.log import CodexLog

        return CodexLog(path, head.sid)
    from hansard_tui.sources.otlp.log import TraceLog

    return TraceLog(path, head.sid, [path])


def list_sources(path: Path) -> list[Listing]:
    """The sessions below a folder, or in a file that holds several. Empty for a file that is one session."""
    if path.is_dir():
        return list_folder(path)
    if not _is_trace_file(path):
        return []
    from hansard_tui.sources.otlp.listing import list_traces, may_name_conversations

    found = list_traces([path]) if may_name_conversations(path) else []
    return found if len(found) > 1 else []


def _is_trace_file(path: Path) -> bool:
    try:
        return path.is_file() and identify(path).format == OTLP
    except HansardError:  # opening it says what it is
        return False


def _open_conversation(path: Path) -> Log | None:
    paths = [path.parent] if _is_trace_file(path.parent) else trace_files(path.parent)
    if not paths:
        return None
    from hansard_tui.sources.otlp.listing import open_conversation

    return open_conversation(path, paths)
