"""The event that a report is about, and what its sections all need to know of it."""

from msgspec.structs import replace

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.rules import cause_of
from hansard_tui.evidence.requests import reasoning_of
from hansard_tui.integrity.verification import Verification
from hansard_tui.log.events import ATTRIBUTED, RESULT, Call, Event
from hansard_tui.present.flags import flags
from hansard_tui.present.words import naming_of
from hansard_tui.report.scrubbed import scrubbed
from hansard_tui.secrets.redaction import scrub
from hansard_tui.sessions.view import View


def _subject(view: View, event: Event) -> Event:
    """A result or a model call stands for the action or reply that it belongs to."""
    related: list[Event | None] = []
    if event.type == RESULT:
        related = [view.action_of(event)]
    elif isinstance(event, Call) and (call := view.call_of(event)):
        related = [*view.produced(call)]
    return next((each for each in related if each and each.type in ATTRIBUTED), event)


class Case:
    """Its view and events are scrubbed. A report reads the log through nothing else."""

    def __init__(self, view: View, event: Event, checked: Verification, notes: dict[str, str]) -> None:
        self.view, self.event = scrubbed(view, _subject(view, event))
        self.as_of = view.cut.at if view.cut else None
        self.live = view.log.live
        problems = [replace(each, text=scrub(each.text), file=scrub(each.file)) for each in checked.problems]
        self.checked = replace(checked, problems=problems)
        self.notes = {event_id: scrub(note) for event_id, note in notes.items()}
        self.cause = cause_of(self.view, self.event) if self.event.type in ATTRIBUTED else None
        self.answer = answer_of(self.view, self.event) if self.cause else None
        self.askers = [*self.answer.messages, *self.answer.interrupted] if self.answer else []
        self.naming = naming_of(self.view)
        self.call = self.view.call_of(self.event)
        self.call_inferred = self.view.call_is_inferred(self.event)
        self.reasoning = scrub(reasoning_of(self.view, self.event))
        self.results = self.view.results(self.event)
        self.flags = flags(self.view, self.event, self.checked.problems)
