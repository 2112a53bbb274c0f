"""`correct`: appends a correction, in a segment of its own."""

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hansard_tui.cli.opening import load
from hansard_tui.cli.output import add_output_options, json_text, print_json, write
from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log
from hansard_tui.log.decode import format_time, loads
from hansard_tui.log.events import ACTION, CORRECTION, MESSAGE, REQUEST, TURN_START, Correction, Event
from hansard_tui.log.folder import FolderLog
from hansard_tui.present.safe import safe_line
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.sessions.corrections import ATTRIBUTE_OF, refusal
from hansard_tui.sessions.session import Session

# Fields that name other events, and the type of those.
_NAMES = {
    "caused_by": MESSAGE,
    "context_message_ids": MESSAGE,
    "turn_id": TURN_START,
    "action_id": ACTION,
    "call_id": REQUEST,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION")
    parser.add_argument("id", metavar="ID", help="the event to correct; a unique prefix will do")
    parser.add_argument("field", metavar="FIELD", help="such as caused_by, user_id or text")
    parser.add_argument("value", metavar="VALUE", help="text or JSON; for a list of ids, also ID,ID")
    parser.add_argument("--as", dest="user", metavar="USER", required=True, help="who is correcting it")
    parser.add_argument("--reason", metavar="TEXT", required=True, help="why")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.user.strip():
        raise HansardError("--as must name who is correcting it")
    session = load(args.session)
    folder = _folder(session.log)
    target = session.find(args.id)
    value = _meant(args.value, target, args.field)
    if problem := refusal(target, args.field, value) or _overruled(session, target, args.field):
        raise HansardError(f"not corrected: {problem}")
    if args.field in _NAMES and isinstance(value, list):
        value = [_full_id(session, given, _NAMES[args.field]) for given in value]
    elif args.field in _NAMES and value is not None:
        value = _full_id(session, value, _NAMES[args.field])

    class InPlace(SessionRecorder):
        def _locate(self, root: Path) -> Path:
            return folder  # which may have been renamed, and so is not `root/sid`

    with InPlace(path=folder.parent, agent="hansard-tui correct", session_id=session.sid) as recorder:
        made = recorder.correct(
            target_id=target.id, field=args.field, value=value, user_id=args.user, reason=args.reason
        )
    stored = loads(recorder.path.read_bytes().splitlines()[1])
    if args.json:
        shown = ("id", "target_id", "field", "value", "user_id", "reason", "redacted")
        print_json({name: stored[name] for name in shown} | {"segment": str(recorder.path)})
    else:
        removed = f" (secrets removed: {', '.join(stored['redacted'])})" if stored["redacted"] else ""
        write(safe_line(f"{made}: {args.field} of {target.id} is now {json_text(stored['value'], -1)}{removed}") + "\n")
    return 0


def _folder(log: Log) -> Path:
    if not isinstance(log, FolderLog):
        raise HansardError(f"not corrected: we never write to another tool's log ({log.format})")
    if log.tier == "hot":
        return log.directory
    # An archived session is read from a temporary copy. A segment at its old place is merged in when it is next moved.
    if not log.path.parent.is_dir():
        raise HansardError("not corrected: name an archived session as ROOT/SID, not by its place in the bucket")
    return log.path


def _meant(text: str, target: Event, field: str) -> Any:
    """JSON where that is plainly meant, and otherwise the text."""
    try:
        value = loads(text.encode(errors="backslashreplace"))
    except ValueError:
        value = text
    if not isinstance(value, list | dict | None) and refusal(target, field, value):
        if ATTRIBUTE_OF.get(field) == "causes":
            return [part.strip() for part in str(value).split(",")]
        return text  # a user may be called 42
    return value


def _full_id(session: Session, given: str, kind: str) -> str:
    if not given:
        raise HansardError("not corrected: an id is empty; for no ids at all, give []")
    event = session.find(given)
    if event.type != kind:
        raise HansardError(f"not corrected: {event.id} is of type {event.type}, not {kind}")
    return event.id


def _overruled(session: Session, target: Event, field: str) -> str | None:
    """The last correction in session order wins, and a fast clock may have dated another one after now."""
    for other in reversed(session.view().of_type(CORRECTION)):
        if other.at < datetime.now(UTC):
            break
        if isinstance(other, Correction) and (other.target, other.field) == (target.id, field):
            return (
                f"correction {other.id} is dated {format_time(other.at)}, later than now, and would overrule this one"
            )
    return None
