"""What puts a session's names in doubt, for every reader that gives them out."""

from hansard_tui.log.base import Problem
from hansard_tui.sessions.session import Session

_TAMPERING = ("chain_break", "missing_segment", "after_footer")


def doubts_about(session: Session, *, settled: bool | None = None) -> list[Problem]:
    """Breaks in its chains, then its other problems. Objects, which name nobody, are left to `verify`.

    Asking again costs only the lines read since. By default, a live log's half-written last line is waited for.
    """
    if settled is None:
        settled = not session.log.live
    if not any(segment.may_be_chained for segment in session.log.segments):
        return session.log.problems(settled=settled)
    from hansard_tui.integrity.checks import ChainIntegrity  # its imports are a fifth of a small command's time

    return ChainIntegrity.of(session).finish().all_problems(settled=settled)


def first_tampering(problems: list[Problem]) -> Problem | None:
    return next((problem for problem in problems if problem.kind in _TAMPERING), None)
