"""`hansard-tui show SESSION ID`"""

import argparse
import sys

from hansard_tui.cli.opening import add_session_argument, load, warn_of_damage
from hansard_tui.cli.output import add_output_options, print_json, print_lines, warn, write
from hansard_tui.errors import HansardError
from hansard_tui.evidence.requests import fidelity_note, whole_output
from hansard_tui.log.decode import loads
from hansard_tui.log.events import REQUEST, RESPONSE, Event, Record
from hansard_tui.present.evidence import evidence_json, evidence_lines
from hansard_tui.present.folds import unfolded, value_text
from hansard_tui.present.lines import line
from hansard_tui.present.safe import safe
from hansard_tui.present.values import value_lines
from hansard_tui.sessions.view import View


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("id", metavar="ID", help="an event's id, or the start of it")
    parser.add_argument("--raw", action="store_true", help="as it was logged, without corrections")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--event", action="store_true", help="for a model call, the event and not its body")
    what.add_argument("--evidence", action="store_true", help="what the model saw for this event, in readable form")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    session = load(args.session)
    view, event = session.view(raw=args.raw), session.find(args.id)
    if args.evidence:
        _print_evidence(view, event, args)
    elif event.type in (REQUEST, RESPONSE) and not args.event:
        _print_body(view, event, args.json)
    else:
        if fields := dict.fromkeys([correction.field for correction in view.corrections(event)]):
            warn(f"corrected: {', '.join(fields)}; --raw shows the event as it was logged")
        record = _in_full(view, event)
        if args.json or not sys.stdout.isatty():
            print_json(record)
        else:
            write(safe(value_text(record, 0)) + "\n")
    warn_of_damage(session)
    return 0


def _in_full(view: View, event: Event) -> Record:
    record = view.record(event)
    return record | {"output": whole_output(view, event)} if record.get("output_ref") is not None else record


def _print_body(view: View, event: Event, as_json: bool) -> None:
    body = view.log.body(event)
    if body is None:
        raise HansardError(f"no body was recorded for {event.id}; --event shows the event itself")
    if note := fidelity_note(view, event):
        warn(note)
    if as_json and not _is_json(body):
        print_json(body.decode(errors="surrogateescape"))
    elif sys.stdout.isatty():
        write(safe(body.decode(errors="backslashreplace")).removesuffix("\n") + "\n")
    else:
        write(body)


def _is_json(body: bytes) -> bool:
    try:
        loads(body)
    except ValueError:
        return False
    return True


def _print_evidence(view: View, event: Event, args: argparse.Namespace) -> None:
    if args.json:
        print_json(evidence_json(view, event))
    else:
        lines = evidence_lines(view, event)
        if values := value_lines(view, event):
            lines = [*lines, line(), *values]
        print_lines(unfolded(lines), args)
