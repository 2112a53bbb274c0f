"""`replay`: the transcript, with the cause of each action."""

import argparse
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.changes import Changes
from hansard_tui.cli.opening import add_session_argument, load, warn_of_damage
from hansard_tui.cli.output import (
    add_output_options,
    as_json,
    encoded,
    painter_for,
    print_json,
    print_lines,
    warn,
    write,
)
from hansard_tui.cli.sharing import rendered
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.log.events import ATTRIBUTED, TURN_END, TURN_START, Event, Record
from hansard_tui.log.schema import with_defaults
from hansard_tui.present.answers import answer_json, change_notice
from hansard_tui.present.doubts import broken_chain_json, broken_chain_lines, problem_notice
from hansard_tui.present.format import stamp
from hansard_tui.present.lines import Line, line
from hansard_tui.present.summary import title_line
from hansard_tui.present.terminal import Painter
from hansard_tui.present.transcript import Transcript
from hansard_tui.present.words import attribution_json, naming_of, revision_notice
from hansard_tui.sessions.follower import Follower
from hansard_tui.sessions.people import People
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update, View


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("--raw", action="store_true", help="ignore corrections: the log as it was written")
    parser.add_argument("--rules", action="store_true", help="the verdicts of the eight rules alone, with no answers")
    parser.add_argument("--user", metavar="NAME", help="only this person's messages, and what they may have caused")
    parser.add_argument("--follow", action="store_true", help="keep printing; with --json, one object a line")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    session = load(args.session)
    view = session.view(raw=args.raw)
    if args.follow:
        with suppress(KeyboardInterrupt):
            _follow(session, args)
        return 0
    if args.json:
        _print_document(view, args)
    else:
        _print_transcript(view, args)
    if args.user is not None and args.user not in _names_in(view):
        warn(f"{args.user!r} sent no message in this session; its people are {', '.join(view.participants())}")
    warn_of_damage(session)
    return 0


def _names_in(view: View) -> list[str | None]:
    ids = view.participants()
    return [*ids, *map(People.of(view).display_name, ids)]


def _selected(view: View, events: Sequence[Event], args: argparse.Namespace) -> Iterable[Event]:
    if args.user is None:
        return events
    from hansard_tui.search.filters import Filter

    person = Filter.of_person(args.user, rules=args.rules)
    return (event for event in events if person.keeps(view, event))


def _title(view: View) -> list[Line]:
    title = title_line(view)
    if began := next((event.ts for event in view.index.events if event.ts), None):
        title.spans.append((f" · from {stamp(began)}", "dim"))
    return [title, *broken_chain_lines(doubts_about(view.session)), line()]


def _lines(view: View, events: Iterable[Event], args: argparse.Namespace, painter: Painter) -> Iterator[Line]:
    transcript, gap = Transcript(view, rules=args.rules, coloured=painter.colour), line()

    def is_shown(event: Event) -> bool:
        return args.user is None or any(_selected(view, [event], args))

    among = None if args.follow else is_shown  # while following, an answer that was printed may since have changed
    for event in events:
        if not transcript.is_quiet(event):
            yield from transcript.day_lines(event)
            yield from transcript.lines(event, among)
            if event.type == TURN_END and not transcript.overlaps(event):
                yield gap


def _record(view: View, event: Event, args: argparse.Namespace) -> Record:
    record = with_defaults(view.record(event))
    for key in ("attribution", "answer"):
        if key in record:  # a log must not be able to pass off a verdict of its own
            record[f"logged_{key}"] = record.pop(key)
    if event.type in ATTRIBUTED:
        record |= _judgement(view, event, args)
    return record


def _judgement(view: View, event: Event, args: argparse.Namespace) -> Record:
    judgement = {"attribution": attribution_json(view, event)}
    if not args.rules:
        judgement["answer"] = answer_json(event.id, answer_of(view, event), naming_of(view))
    return judgement


def _print_transcript(view: View, args: argparse.Namespace) -> None:
    painter, events = painter_for(args), view.index.events

    def render(batch: Sequence[Event]) -> bytes:
        return encoded("".join(painter.paint(_lines(view, _selected(view, batch, args), args, painter))))

    painter.introduce(view.participants())
    if print_lines(_title(view), args):
        all(map(write, rendered(events, render)))


def _print_document(view: View, args: argparse.Namespace) -> None:
    """Written in batches, so that a large session is never held twice."""
    header = {
        "sid": view.log.sid,
        "writers": view.writers(),
        "participants": view.participants(),
        "view": "raw" if view.raw else "corrected",
    }

    def render(batch: Sequence[Event]) -> bytes:
        records = [_record(view, event, args) for event in _selected(view, batch, args)]
        return as_json(records)[1:-1].rstrip()

    document = {"hansard_replay_version": 1, "session": header} | broken_chain_json(doubts_about(view.session))
    opening = as_json(document)[:-1].rstrip() + b',\n"events": ['
    pieces = filter(None, rendered(view.index.events, render))
    all(map(write, chain([opening, next(pieces, b"")], (b"," + piece for piece in pieces), [b"\n]}\n"])))


def _follow(session: Session, args: argparse.Namespace) -> None:
    painter, title = painter_for(args), _title(session.view(raw=args.raw))
    reported: set[tuple[str, str, int | None]] = set()
    unprinted_starts: dict[str | None, Event] = {}
    follower = Follower(session)
    changes = follower.track(Changes.of(session))
    changes.with_answers = not args.rules
    for update in chain([Update(session.events)], follower.updates(threading.Event())):
        view = session.view(raw=args.raw)
        events = _selected(view, update.new, args)
        if args.user is not None:  # a turn is this person's only once it has an action of theirs
            events = list(_with_their_starts(list(events), update.new, unprinted_starts))
        for problem in filter(None, [follower.failure, *doubts_about(session, settled=False)]):
            if (problem.kind, problem.file, problem.line) not in reported:
                reported.add((problem.kind, problem.file, problem.line))
                warn(problem_notice(problem))
        revised, notices = _changed(view, changes, args)
        if update.restarted:
            warn("the transcript starts again")
        if args.json:
            again = [{"revised": event.id} | _judgement(view, event, args) for event in revised]
            objects = chain((_record(view, event, args) for event in events), again)
            is_read = all(print_json(each, indent=0) for each in objects)
        else:
            warnings = [line(f"▲ {notice}", "warning") for notice in notices]
            is_read = print_lines(chain(title, _lines(view, events, args, painter), warnings), args, painter)
            title = []
        if not is_read:
            return


def _with_their_starts(kept: list[Event], new: list[Event], unprinted: dict[str | None, Event]) -> Iterator[Event]:
    unprinted.update({event.turn_id: event for event in new if event.type == TURN_START})
    for event in kept:
        if (start := unprinted.pop(event.turn_id, None)) and start is not event:
            yield start
        yield event


def _changed(view: View, changes: Changes, args: argparse.Namespace) -> tuple[list[Event], list[str]]:
    """The events that were printed with another verdict or answer, and a notice for each that now names others."""

    def concerns(people: list[str]) -> bool:
        names = [*people, *map(People.of(view).display_name, people)]
        return not args.raw and (args.user is None or args.user in names)

    verdicts = [change for change in changes.take() if concerns(change.old.cause.people + change.new.cause.people)]
    answers = [change for change in changes.take_answers() if concerns(change.old.people + change.new.people)]
    events = list(dict.fromkeys([change.event for change in verdicts] + [change.event for change in answers]))
    if args.rules:
        return events, [revision_notice(view, change) for change in verdicts if change.of_cause]
    return events, [change_notice(view, change) for change in answers if change.of_people]
