"""What an experiment found, and where that is kept. The structs are also the stored and printed JSON."""

from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Event
from hansard_tui.rerun.bisect.odds import Tally
from hansard_tui.rerun.bisect.target import Target
from hansard_tui.rerun.compare import Decision
from hansard_tui.rerun.results import Caveat
from hansard_tui.rerun.store import EXPERIMENTS, known_folders, read_records, write_records
from hansard_tui.sessions.view import View

FORMAT = 1
_FORMAT_KEY = "hansard_tui_bisect"

FOUND: Final = "found"
NOT_REPRODUCED: Final = "not_reproduced"
INCONCLUSIVE: Final = "inconclusive"

# The kinds of part, besides those that a value or an influence may have.
REQUEST: Final = "request"
REPLY: Final = "reply"
TOOL: Final = "tool"
PROMPT_EDIT: Final = "prompt_edit"
SETTING: Final = "setting"

TOGETHER: Final = "together"
EITHER: Final = "either"
MIXED: Final = "mixed"

# Why a search ended before it had shown that its causes are all there are.
BUDGET: Final = "budget"
ERRORS: Final = "errors"


class Part(Struct, kw_only=True):
    kind: str
    event_id: str
    excerpt: str
    name: str | None = None  # of the person, tool, input or setting
    was: str | None = None  # for an edit, what stood there before


class Cause(Part, kw_only=True):
    need: int  # causes with the same number can stand in for each other; one of each number is needed
    with_it: Tally
    without_it: Tally
    instead: Decision | None = None  # what the model most often did without it


class Revision(Struct):
    rev: str
    sid: str  # of the session that it was read from


class Finding(Struct, kw_only=True):
    sid: str
    session: str  # the path that opens it
    id: str  # what was to be explained
    call_id: str
    target: Target
    endpoint: str
    models: list[str]  # as the replies named them
    outcome: str
    calls: int  # with those of an interrupted run that this one resumed
    budget: int
    reproduced: Tally
    causes: list[Cause] = []
    relation: str | None = None  # of several causes: together, either or mixed
    request: Part | None = None
    needed_in_request: list[Cause] = []
    alone: Tally | None = None  # with only the request and the causes; None unless that was shown to be enough
    stopped_by: str | None = None
    suspects: int = 0
    ruled_out: int = 0
    without_ruled_out: Tally = Tally()
    remaining: list[Part] = []  # the likeliest of those that are neither ruled out nor causes
    instead: Decision | None = None  # what the model most often did, if it did not reproduce
    against: Revision | None = None
    not_tried: list[str] = []
    errors: list[str] = []
    caveats: list[Caveat] = []
    finished: datetime | None = None


def _file_name(view: View, event: Event) -> str:
    """With the time, since scripted or imported sessions may share their ids."""
    return sha256(dumps([view.session.sid, event.id, event.ts])).hexdigest()[:32] + EXPERIMENTS


def _read(path: Path) -> list[Finding]:
    """A file that cannot be read must not keep a log from being viewed."""
    found = []
    with suppress(OSError):
        header, *records = read_records(path) or [{}]
        if header.get(_FORMAT_KEY) != FORMAT:
            return []
        for record in records:
            with suppress(msgspec.ValidationError):
                found.append(msgspec.convert(record, Finding))
    return found


def _replaces(new: Finding, old: Finding) -> bool:
    is_same_question = (new.target, new.endpoint, new.models) == (old.target, old.endpoint, old.models)
    return is_same_question and bool(old.stopped_by or not new.stopped_by)


def keep(finding: Finding, view: View, event: Event, folder: Path) -> Path:
    path = folder / _file_name(view, event)
    others = [other for other in _read(path) if not _replaces(finding, other)]
    write_records(path, {_FORMAT_KEY: FORMAT}, [*others, finding])
    return path


def findings_on(view: View, event: Event) -> list[Finding]:
    """The latest first."""
    name = _file_name(view, event)
    with suppress(OSError, ValueError):
        found = [finding for folder in known_folders() for finding in _read(folder / name)]
        return sorted(found, key=lambda finding: str(finding.finished), reverse=True)
    return []
