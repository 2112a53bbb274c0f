"""`why`: the cause chain of one event."""

import argparse
from contextlib import suppress
from typing import Any

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.chain import asked_by, effects, failed_attempts
from hansard_tui.attribution.influences import all_influences_on
from hansard_tui.cli.opening import add_session_argument, load
from hansard_tui.cli.output import add_output_options, print_json, print_lines, warn
from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.evidence.requests import reasoning_of
from hansard_tui.evidence.values import value_sources
from hansard_tui.integrity.checks import Integrity
from hansard_tui.log.base import Problem, how_many
from hansard_tui.log.events import ACTION, ATTRIBUTED, MESSAGE, OUTPUT, RESULT, Event
from hansard_tui.log.objects import object_refs
from hansard_tui.log.revision import revision_refs
from hansard_tui.present.answers import answer_json, headline, influence_json
from hansard_tui.present.chain import chain_lines
from hansard_tui.present.doubts import broken_chain_json, broken_chain_lines, doubt_notice
from hansard_tui.present.flags import LEVEL_NAMES, finding_flags
from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, line, plain
from hansard_tui.present.words import attribution_json, naming_of
from hansard_tui.rerun.bisect.findings import findings_on
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import View


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument(
        "id", metavar="ID", nargs="?", help="an action (default: the latest) or reply; or a message, for what it caused"
    )
    parser.add_argument("--raw", action="store_true", help="ignore corrections")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    session = load(args.session)
    view = session.view(raw=args.raw)
    event = _latest_deed(view) if args.id is None else session.find(args.id)
    explain = _answer if args.json else _lines
    _read_own_objects(view, event)
    problems = _problems(session, with_objects=False)
    explanation = explain(view, event, problems)
    if session.log.object_faults:  # it rests on one that is damaged; only then are they all worth checking
        problems = _problems(session, with_objects=True)
        explanation = explain(view, event, problems)
    if isinstance(explanation, list):
        print_lines(explanation, args)
        return 0
    print_json(explanation | broken_chain_json(problems))
    if problems:
        warn(doubt_notice(problems))
    return 0


def _latest_deed(view: View) -> Event:
    deeds = view.index.of_type(ACTION) or view.index.of_type(OUTPUT)
    if not deeds:
        raise HansardError(f"{view.log.sid} has no action or reply to explain")
    return deeds[-1]


def _problems(session: Session, *, with_objects: bool) -> list[Problem]:
    return Integrity(session, with_objects=with_objects).finish().all_problems(settled=not session.log.live)


def _read_own_objects(view: View, event: Event) -> None:
    """Those of its model call and its results, whether or not the explanation quotes them."""
    action = (view.action_of(event) if event.type == RESULT else None) or event
    call = view.call_of(action)
    for part in filter(None, [event, call, call and view.response(call), *view.results(action)]):
        record = part.record()
        for ref in object_refs(record):
            with suppress(ObjectError):
                needed = revision_refs(ref, view.log.object) if ref == record.get("rev") else [ref]
                for each in needed:
                    view.log.object(each)


def _lines(view: View, event: Event, problems: list[Problem]) -> list[Line]:
    lines = [*broken_chain_lines(problems), *_with_the_rules(chain_lines(view, event, problems, in_full=True))]
    if problems:
        lines += [line(), line(f"This log has {count(how_many(problems), 'problem')}, which `verify` lists.", "error")]
    return lines


def _with_the_rules(lines: list[Line]) -> list[Line]:
    """The last fold holds the rules' verdict, and a terminal has no key to open it."""
    return [*lines[:-1], *(lines[-1].folded or lines[-1:])]


def _answer(view: View, event: Event, problems: list[Problem]) -> dict[str, Any]:
    if event.type == RESULT:
        event = view.action_of(event) or event
    call, inferred = view.call_of(event), view.call_is_inferred(event)
    attributed = event.type in ATTRIBUTED
    answer = {
        "sid": view.log.sid,
        "id": event.id,
        "type": event.type,
        "headline": plain(headline(view, event).spans) if attributed else None,
        "answer": answer_json(event.id, answer_of(view, event), naming_of(view)) if attributed else None,
        "influences": list(map(influence_json, all_influences_on(view, event))),
        "reasoning": reasoning_of(view, event) or None,
        "attribution": attribution_json(view, event) if attributed else None,
        "findings": [
            {
                "kind": flag.kind,
                "level": LEVEL_NAMES[flag.level],
                "text": flag.text,
                "event_id": flag.link and flag.link.id,
            }
            for flag in finding_flags(view, event, problems)
        ],
        "values": [
            {"argument": source.argument, "value": source.value, "found_in": source.found_in, "gaps": source.gaps}
            for source in value_sources(view, event)
        ],
        "failed_attempts": [failed.id for failed in failed_attempts(view, event)] if attributed else [],
        "call": call and {"id": call.id, "model": call.model, "rev": call.rev, "inferred": inferred},
        "experiments": findings_on(view, event),
        "log_problems": how_many(problems),
    }
    if event.type == MESSAGE:
        answer["caused"] = [
            {"id": effect.id, "method": cause.method, "recorded": cause.recorded}
            for effect, cause in effects(view, event)
        ]
        answer["asked_for"] = [{"id": effect.id, "grade": found.grade} for effect, found in asked_by(view, event)]
    return answer
