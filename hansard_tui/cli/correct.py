"""`correct`: appends a correction, in a segment of its own."""

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hansard_tui.cli.opening import load, warn_of_damage
from hansard_tui.cli.output import add_output_options, as_json, print_json, write
from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log
from hansard_tui.log.decode import format_time, loads
from hansard_tui.log.events import ACTION, CORRECTION, MESSAGE, REQUEST, RESULT, TURN_START, Correction, Event, Record
from hansard_tui.present.safe import safe_line
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.sessions.corrections import refusal
from hansard_tui.sessions.session import Session

# Fields that name other events, and the types that those may have.
_NAMES = {
    "caused_by": (MESSAGE, ACTION, RESULT),
    "caused_by_results": (ACTION, RESULT),
    "context_message_ids": (MESSAGE,),
    "reply_to": (MESSAGE,),
    "turn_id": (TURN_START,),
    "action_id": (ACTION,),
    "call_id": (REQUEST,),
}
_LISTS = ("caused_by", "caused_by_results", "context_message_ids")
_SHOWN = ("id", "target_id", "field", "value", "user_id", "reason", "redacted")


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
    warn_of_damage(session)
    folder = _folder(session.log)
    target = session.find(args.id)
    value = _meant(args.value, target, args.field)
    if problem := refusal(target, args.field, value):
        raise HansardError(f"not corrected: {problem}")
    values = _new_values(session, target, args.field, value)
    for field in values:
        _refuse_if_overruled(session, target, field)

    class InPlace(SessionRecorder):
        def _locate(self, root: Path) -> Path:
            return folder  # which may have been renamed, and so is not `root/sid`

    with InPlace(path=folder.parent, agent="hansard-tui correct", session_id=session.sid) as recorder:
        for field, new in values.items():
            recorder.write_correction(target.id, field, new, args.user, args.reason)
    written = [loads(line) for line in recorder.path.read_bytes().splitlines()[1:-1]]
    if args.json:
        first, *others = ({name: record[name] for name in _SHOWN} for record in written)
        print_json(first | {"segment": str(recorder.path), "also": others})
    else:
        for record in written:
            write(safe_line(_sentence(record)) + "\n")
    return 0


def _sentence(correction: Record) -> str:
    value = as_json(correction["value"], -1).decode()
    sentence = f"{correction['id']}: {correction['field']} of {correction['target_id']} is now {value}"
    if correction["redacted"]:
        sentence += f" (secrets removed: {', '.join(correction['redacted'])})"
    return sentence


def _folder(log: Log) -> Path:
    if log.home is None:
        raise HansardError(f"not corrected: we never write to another tool's log ({log.format})")
    if not log.home.parent.is_dir():
        raise HansardError("not corrected: name an archived session as ROOT/SID, not by its place in the bucket")
    return log.home


def _meant(text: str, target: Event, field: str) -> Any:
    """JSON where that is plainly meant, and otherwise the text."""
    try:
        value = loads(text.encode(errors="backslashreplace"))
    except ValueError:
        value = text
    if not isinstance(value, list | dict | None) and refusal(target, field, value):
        if field in _LISTS:
            return [part.strip() for part in str(value).split(",")]
        return text  # a user may be called 42
    return value


def _new_values(session: Session, target: Event, field: str, value: Any) -> Record:
    """By field, with ids in full. `caused_by` replaces all the causes, and results have a field of their own."""
    values = {field: value}
    if field == "caused_by" and session.view().record(target).get("caused_by_results"):
        values["caused_by_results"] = None
    if field not in _NAMES or value is None:
        return values
    if field not in _LISTS:
        return {field: _event(session, value, field).id}
    named = [_event(session, given, field) for given in value]
    values[field] = [event.id for event in named if event.type == MESSAGE]
    actions = [_action_id(session, event, target) for event in named if event.type != MESSAGE]
    if actions:
        values["caused_by_results"] = list(dict.fromkeys(actions))
    return values


def _event(session: Session, given: str, field: str) -> Event:
    if not given:
        raise HansardError("not corrected: an id is empty; for no ids at all, give []")
    event = session.find(given)
    if event.type not in _NAMES[field]:
        raise HansardError(f"not corrected: {event.id} is of type {event.type}, not {' or '.join(_NAMES[field])}")
    return event


def _action_id(session: Session, cause: Event, target: Event) -> str:
    action = session.view().action_of(cause) if cause.type == RESULT else cause
    if action is None:
        raise HansardError(f"not corrected: the action of {cause.id} is not in this session")
    if action.id == target.id:
        raise HansardError(f"not corrected: {target.id} cannot be its own cause")
    return action.id


def _refuse_if_overruled(session: Session, target: Event, field: str) -> None:
    """The last correction in session order wins, and a fast clock may have dated another one after now."""
    for other in reversed(session.view().of_type(CORRECTION)):
        if other.at < datetime.now(UTC):
            break
        if isinstance(other, Correction) and (other.target, other.field) == (target.id, field):
            raise HansardError(
                f"not corrected: correction {other.id} is dated {format_time(other.at)}, later than now, "
                "and would overrule this one"
            )
