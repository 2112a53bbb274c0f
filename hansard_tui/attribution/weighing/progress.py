"""How far a stretch has been read, and checkpoints from which to read on."""

from msgspec import Struct

from hansard_tui.attribution.bounds import LENGTH
from hansard_tui.attribution.outdated import alters_the_past
from hansard_tui.attribution.reasons import Reason
from hansard_tui.attribution.weighing.talk import Said, Talk
from hansard_tui.log.events import Event
from hansard_tui.sessions.ordering import count_through
from hansard_tui.sessions.session import SessionPart
from hansard_tui.sessions.view import View


class Weighed(Struct, gc=False):
    """What was found for one action or reply."""

    chances: dict[Event, float]  # by message, corrected. What is left of 1 is the chance that nobody asked
    reasons: list[Reason]  # for the likeliest person
    together: tuple[Event, ...] = ()  # messages that each gave a part of it
    passed_over: Event | None = None  # one that came for its turn, which did nothing else for its author
    broke_in: tuple[Event, ...] = ()  # those that came during its turn, and may have asked for it


class Progress(Struct):
    talk: Talk
    place: int = 0  # among its events
    served: dict[int, dict[Said, float]] = {}  # by the place of each task
    weighed: dict[Event, Weighed] = {}

    def copy(self, view: View) -> "Progress":
        talk, twins = self.talk.copy(view)
        served = {place: {twins[said]: own for said, own in each.items()} for place, each in self.served.items()}
        return Progress(talk, self.place, served, dict(self.weighed))


class _Checkpoint(Struct):
    progress: Progress
    rests_on: int  # how many of the session's events
    known: int  # how many its view had
    last: Event  # of those


class Checkpoints(SessionPart):
    """Near the end of a view, so that a new event, or a step of the cut, need not read the whole stretch again."""

    def start_over(self) -> None:
        self.by_stretch: dict[tuple[bool, int], _Checkpoint] = {}  # raw or not, and its number

    def keep(self, view: View, number: int, progress: Progress, rests_on: int) -> None:
        known = count_through(self.session.events, view.cut)
        self.by_stretch = {key: kept for key, kept in self.by_stretch.items() if abs(key[1] - number) < 2}
        self.by_stretch[view.raw, number] = _Checkpoint(
            progress.copy(view), rests_on, known, self.session.events[known - 1]
        )

    def resume(self, view: View, number: int) -> Progress | None:
        kept, events = self.by_stretch.get((view.raw, number)), self.session.events
        if kept is None or events[kept.known - 1] is not kept.last:  # something arrived late
            return None
        fewer, more = sorted([kept.known, count_through(events, view.cut)])
        if fewer < kept.rests_on or more - fewer > LENGTH or alters_the_past(self.session, events[fewer:more]):
            return None
        return kept.progress.copy(view)
