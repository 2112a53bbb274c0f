"""`hansard-tui rerun`: one call, or every call that a selection names."""

import argparse
import asyncio
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from pathlib import Path

from hansard_tui.cli.output import Progress, add_output_options, as_json, print_json, print_lines, write
from hansard_tui.cli.sending import add_sending_options, announce, confirm, endpoint_of, resumable
from hansard_tui.errors import HansardError
from hansard_tui.present import rerun as words
from hansard_tui.present.lines import Line, line
from hansard_tui.present.terminal import Painter
from hansard_tui.present.words import event_title
from hansard_tui.rerun.edits import Edits, Prompt, parse_setting, read_text
from hansard_tui.rerun.job import Job, Options
from hansard_tui.rerun.restore import missing_messages
from hansard_tui.rerun.results import DIVERGED, ERROR, SAME, Summary
from hansard_tui.rerun.run import Rerun
from hansard_tui.rerun.selection import Selection, find_event, find_revision, openers, revision_prompt
from hansard_tui.rerun.store import read_results, results_folder
from hansard_tui.revisions.sides import call_for
from hansard_tui.text.moments import parse_moment

_LISTED_OF_A_KIND = 20
_MISSING_NAMED = 3


def configure(parser: argparse.ArgumentParser) -> None:
    default = Options()
    parser.add_argument("path", metavar="PATH", type=Path, help="a session or a root")
    parser.add_argument(
        "id", metavar="ID", nargs="?", help="a model call, or an action or output; without it, all calls"
    )

    add_sending_options(parser)

    edits = parser.add_argument_group("what if")
    add = edits.add_argument
    add("--model", metavar="M", help="ask another model")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="change a setting, as in temperature=0")
    add("--unset", metavar="KEY", action="append", default=[], help="take a setting out")
    prompt = edits.add_mutually_exclusive_group().add_argument
    prompt("--prompt", metavar="FILE", type=Path, help="use this file as the system prompt")
    prompt("--prompt-rev", metavar="REV", help="use another revision's prompt")
    add("--tool-result", metavar="TOOL=TEXT", action="append", default=[], help="replace a result; TEXT may be @FILE")
    add("--restore", metavar="MESSAGE_ID", action="append", default=[], help="put a trimmed message back")
    add("--drop", metavar="ID", action="append", default=[], help="leave out a message, or a tool call and its result")

    add = parser.add_argument_group("comparing").add_argument
    add("--times", metavar="N", type=int, default=default.times, help="send each call N times, to see what is noise")
    add("--min-similarity", metavar="0..1", type=float, default=1, help="for text to count as the same (default: 1)")

    add = parser.add_argument_group("many calls").add_argument
    add("--since", metavar="WHEN", help="only calls from then on: 30d, or an ISO date or time")
    add("--until", metavar="WHEN", help="only calls before then")
    add("--rev", action="append", default=[], help="only calls under this revision, by hash or name")
    add("--tool", action="append", default=[], help="only calls that chose this tool")
    add("--concurrency", metavar="N", type=int, default=default.concurrency, help="at once (default: %(default)s)")
    add("--all", action="store_true", help=f"list every divergence, not {_LISTED_OF_A_KIND} of each kind")

    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    filters = [args.since, args.until, sorted(args.rev), sorted(args.tool)]
    if args.id is not None and any(filters):
        raise HansardError("--since, --until, --rev and --tool select among many calls; leave out the ID")
    endpoint = endpoint_of(args)
    options = Options(args.times, args.concurrency, args.timeout, args.retries, args.min_similarity)
    since, until = (None if text is None else parse_moment(text) for text in (args.since, args.until))
    revs = frozenset([find_revision(word, args.path)[1] for word in args.rev])
    selection = Selection(since, until, revs, frozenset(args.tool))
    edits = _edits(args)
    folder = results_folder(args.path, args.results)
    scope = [str(args.path.resolve()), args.id, filters]
    with Rerun(endpoint, edits, options, folder, scope, fresh=args.fresh or args.id is not None) as rerun:
        return _many(rerun, selection, args) if args.id is None else _one(rerun, args)


def _edits(args: argparse.Namespace) -> Edits:
    results = {}
    for assignment in args.tool_result:
        tool, equals, text = assignment.partition("=")
        if not equals:
            raise HansardError("a tool result is written TOOL=TEXT or TOOL=@FILE")
        results[tool] = read_text(Path(text[1:])) if text.startswith("@") else text
    prompt = Prompt(read_text(args.prompt)) if args.prompt else None
    if args.prompt_rev is not None:
        prompt = revision_prompt(*find_revision(args.prompt_rev, args.path))
    settings = dict(map(parse_setting, args.set))
    return Edits(args.model, settings, tuple(args.unset), prompt, results, tuple(args.restore), tuple(args.drop))


def _one(rerun: Rerun, args: argparse.Namespace) -> int:
    view, event = find_event(args.id, args.path)
    call = call_for(view, event)
    job = rerun.add_call(view, call)
    if job.obstacle:
        raise HansardError(f"cannot send {call.id} again: {job.obstacle}")
    lines = [*words.call_lines(job.subject, view.call_is_inferred(event)), words.endpoint_line(rerun.endpoint)]
    lines += words.edit_lines(job.subject.changes)
    if not args.restore and not args.json:
        for message in missing_messages(view, call)[:_MISSING_NAMED]:
            lines.append(line(f"Not in the request: {event_title(view, message, 50)} (--restore {message.id})", "dim"))
    if args.dry_run:
        return _show(args, {"plan": rerun.plan, "calls": [job.subject]}, [*lines, *words.caveat_lines(job.subject)])
    stored = _send(rerun, [job])
    return _report(rerun, stored, [*lines, line(), *words.result_lines(next(read_results(stored)))], args)


def _many(rerun: Rerun, selection: Selection, args: argparse.Namespace) -> int:
    sessions = openers(args.path, selection.since)
    with Progress("selecting") as progress:

        def on_progress(done: int, share: float) -> None:
            progress((done + share) / len(sessions))

        for done, opener in enumerate(sessions):
            on_progress(done, 0)
            rerun.add_session(opener, selection, partial(on_progress, done))
    plan = rerun.plan
    lines = words.plan_lines(plan, rerun.endpoint, rerun.options.times)
    if args.dry_run:
        return _show(args, {"plan": plan}, lines)
    announce(lines, args)
    if not plan.to_send + plan.resumed:
        raise HansardError("no call can be sent" if plan.blocked else "no recorded model call is selected")
    if plan.to_send:
        confirm(args)
    with resumable():
        stored = _send(rerun, rerun.session_jobs())
    return _report(rerun, stored, None, args)


def _show(args: argparse.Namespace, value: object, lines: list[Line]) -> int:
    if args.json:
        print_json(value)
    else:
        print_lines(lines, args)
    return 0


def _send(rerun: Rerun, jobs: Iterable[Job]) -> Path:
    with Progress("sending") as progress:
        return asyncio.run(rerun.send(jobs, lambda done, total: progress(done / total, f"{done:,} of {total:,}")))


def _report(rerun: Rerun, stored: Path, lines: list[Line] | None, args: argparse.Namespace) -> int:
    listed = None if args.all else _LISTED_OF_A_KIND
    summary = Summary(read_results(stored), kept=0 if args.json else listed)
    if args.json:
        _print_results(rerun, stored, summary)
    else:
        lines = lines or [line(), *words.summary_lines(summary, rerun.plan)]
        lines.append(words.Verbatim([(f"Results are in {stored}", "")]))
        for kind, group in groupby(lines, type):
            print_lines(group, args, Painter(ascii_only=args.ascii) if kind is words.Verbatim else None)
    all_agree = summary.outcomes[SAME] == summary.outcomes.total()
    return 0 if all_agree and not rerun.plan.damaged_sessions else 1


def _print_results(rerun: Rerun, stored: Path, summary: Summary) -> None:
    """One call at a time, as all of them may not fit in memory."""
    head = {
        "endpoint": str(rerun.endpoint),
        "results": str(stored),
        "plan": rerun.plan,
        "outcomes": {outcome: summary.outcomes[outcome] for outcome in (SAME, DIVERGED, ERROR)},
        "kinds": {kind: calls for kind, calls in summary.groups.items() if kind != ERROR},
    }
    write(as_json(head).removesuffix(b"\n}") + b',\n  "calls": [')
    for number, result in enumerate(read_results(stored)):
        write(b"," * bool(number) + b"\n    " + as_json(result, indent=0))
    write(b"\n  ]\n}\n")
