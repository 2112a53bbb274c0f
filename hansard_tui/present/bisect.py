"""An experiment's plan and progress, as lines."""

from collections.abc import Iterator, Set

from hansard_tui.present.experiments import cause_lines, part_spans, question_text
from hansard_tui.present.format import count, short
from hansard_tui.present.lines import Line, line, plain
from hansard_tui.present.rerun import call_lines, caveat_lines, endpoint_line, labelled
from hansard_tui.rerun.bisect import findings
from hansard_tui.rerun.bisect.case import Case
from hansard_tui.rerun.bisect.experiment import Experiment
from hansard_tui.rerun.bisect.findings import Finding
from hansard_tui.rerun.bisect.suspects import Suspect

_MOST_LISTED = 200
_QUOTED = 70


def plan_lines(experiment: Experiment) -> list[Line]:
    case, tokens = experiment.case, experiment.most_tokens
    changed = [count(sum([suspect.restores for suspect in case.lineup.suspects]), "lost message")]
    if case.earlier:
        edits = sum([suspect.was is not None for suspect in case.lineup.suspects])
        changed.append(f"{count(edits, 'edit')} since revision {short(case.earlier.rev)}")
    cost = f"about {count(tokens, 'token')} by the recorded usage" if tokens else "usage was not recorded"
    lines = [
        line(question_text(case.target), "strong"),
        *call_lines(case.job.subject, case.inferred),
        endpoint_line(experiment.endpoint),
        labelled("Suspects", [(f"{len(case.lineup.suspects):,}", ""), (f", with {' and '.join(changed)}", "dim")]),
        labelled("At most", [(count(experiment.budget, "call"), "strong"), (f": {cost}. No tool will be run.", "")]),
        *caveat_lines(case.job.subject),
    ]
    if experiment.resumable:
        lines.append(line(f"Resuming: {count(experiment.resumable, 'call')} of those already answered."))
    return lines


def suspect_lines(
    case: Case, ruled_out: Set[Suspect] = frozenset(), proven: Set[Suspect] = frozenset()
) -> Iterator[Line]:
    """The likeliest first."""
    suspects = [suspect for suspect in reversed(case.lineup.suspects) if suspect not in proven]
    for suspect in suspects[:_MOST_LISTED]:
        spans = part_spans(case.view, suspect.part(), _QUOTED)
        if suspect in ruled_out:
            yield Line([(plain(spans), "dim")], [("✗ ", "dim")])
        else:
            yield Line(spans, [("? ", "warning")])
    if len(suspects) > _MOST_LISTED:
        yield line(f"and {len(suspects) - _MOST_LISTED:,} more", "dim")


def progress_text(finding: Finding) -> str:
    return f"{finding.ruled_out:,} of {count(finding.suspects, 'suspect')} ruled out, in {count(finding.calls, 'call')}"


def progress_lines(experiment: Experiment) -> Iterator[Line]:
    finding, case = experiment.finding(), experiment.case
    yield line(question_text(finding.target), "dim")
    yield line(progress_text(finding) if finding.reproduced.did else "Checking that it reproduces…", "strong")
    for cause in finding.causes:
        yield from cause_lines(case.view, cause, finding.relation)
    yield line()
    yield from suspect_lines(case, experiment.ruled_out, experiment.proven)


def advice_lines(finding: Finding) -> Iterator[Line]:
    """What to try next, at the command line."""
    if finding.stopped_by == findings.BUDGET:
        yield line("Run it again with a larger --budget to go on from here.", "dim")
    elif finding.stopped_by and finding.reproduced.of:
        yield line("Run it again to go on from here.", "dim")
    elif finding.outcome == findings.NOT_REPRODUCED and finding.target.whole:
        options = "--arg NAME, --any-args or --says WORDS" if finding.target.tool else "--says WORDS"
        yield line(f"To explain only a part of it, add {options}.", "dim")
