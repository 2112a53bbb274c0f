"""`hansard-tui bisect`: finds by experiment what in a request makes the model act."""

import argparse
import asyncio
from pathlib import Path

import msgspec

from hansard_tui.cli.output import Progress, add_output_options, print_json, print_lines, warn
from hansard_tui.cli.sending import add_sending_options, announce, confirm, endpoint_of, resumable
from hansard_tui.present import bisect as words
from hansard_tui.present.experiments import finding_lines
from hansard_tui.present.lines import line
from hansard_tui.rerun.bisect.case import Case
from hansard_tui.rerun.bisect.experiment import DEFAULT_BUDGET, Experiment
from hansard_tui.rerun.bisect.findings import FOUND, Finding
from hansard_tui.rerun.bisect.lineup import Earlier
from hansard_tui.rerun.bisect.target import Question
from hansard_tui.rerun.job import Options
from hansard_tui.rerun.selection import find_event, find_revision
from hansard_tui.rerun.store import results_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", type=Path, help="a session, or a root")
    parser.add_argument("id", metavar="ID", help="an action or output, or the model call behind it")
    budget = "the most calls to send (default: %(default)s)"
    parser.add_argument("--budget", metavar="CALLS", type=int, default=DEFAULT_BUDGET, help=budget)
    question = parser.add_argument_group("what to explain (default: the whole action, or the whole reply)")
    add = question.add_mutually_exclusive_group().add_argument
    add("--arg", metavar="NAME", action="append", default=[], help="only why this argument has its value")
    add("--any-args", action="store_true", help="only why the tool was called")
    question.add_argument("--says", metavar="WORDS", help="only why the reply, or an argument, has these words")
    parser.add_argument("--model", metavar="M", help="ask this model, and not the recorded one")
    parser.add_argument("--against", metavar="REV", help="undo the edits since this revision (default: the previous)")
    add_sending_options(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    endpoint, options = endpoint_of(args), Options(timeout_s=args.timeout, retries=args.retries)
    earlier = None if args.against is None else Earlier(*find_revision(args.against, args.session))
    question = Question(tuple(args.arg), args.any_args, args.says)
    case = Case(*find_event(args.id, args.session), question, args.model, earlier)
    folder = results_folder(args.session, args.results)
    with Experiment(case, endpoint, options, folder, args.budget, fresh=args.fresh) as experiment:
        if args.dry_run:
            return _show_plan(experiment, args)
        announce(words.plan_lines(experiment), args)
        confirm(args)
        finding, stored = _send(experiment)
    if args.json:
        print_json(msgspec.to_builtins(finding) | {"results": stored and str(stored)})
    else:
        print_lines([line(), *finding_lines(case.view, finding), *words.advice_lines(finding)], args)
    if stored is None:
        warn(f"no call was answered: {finding.errors[-1]}")
        return 2
    return int(finding.outcome != FOUND)


def _show_plan(experiment: Experiment, args: argparse.Namespace) -> int:
    if args.json:
        suspects = [suspect.part() for suspect in reversed(experiment.case.lineup.suspects)]
        print_json({"budget": experiment.budget, "most_tokens": experiment.most_tokens, "suspects": suspects})
    else:
        print_lines([*words.plan_lines(experiment), line(), *words.suspect_lines(experiment.case)], args)
    return 0


def _send(experiment: Experiment) -> tuple[Finding, Path | None]:
    def on_reply() -> None:
        finding = experiment.finding()
        progress(finding.ruled_out / (finding.suspects or 1), words.progress_text(finding))

    with resumable(), Progress("ruling out") as progress:
        return asyncio.run(experiment.run(on_reply))
