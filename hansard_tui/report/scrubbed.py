"""A copy of a session from which no secret can be read.

Scrubbing finished sentences would come too late: a preview or a diff may have cut a secret in two by then.
"""

from functools import lru_cache
from itertools import islice
from string import ascii_letters, digits
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.evidence.requests import REMOVED
from hansard_tui.log.base import Log, Problem
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Call, Correction, Event, Record
from hansard_tui.log.memory import PreparedLog
from hansard_tui.present.code import without_colours
from hansard_tui.record.bodies import BodyScrubber
from hansard_tui.record.draft import Draft
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR, scrub
from hansard_tui.sessions.ordering import count_through
from hansard_tui.sessions.session import Session, SessionPart
from hansard_tui.sessions.view import View

_TOKEN_CHARACTERS = ascii_letters + digits + "+/=._-…"


@lru_cache(maxsize=1024)
def _scrub_label(text: str | None) -> str | None:
    return text and scrub(text)


def _scrub_bytes(data: bytes) -> bytes:
    return BodyScrubber(DEFAULT_REDACTOR).scrub(data, Draft(DEFAULT_REDACTOR, {}), []).data


def _with_secrets_whole(output: str) -> str:
    """A colour may begin in the middle of a secret, as `grep` paints a match, and the report would join the halves."""
    bare = without_colours(output)
    return bare if bare != output and scrub(bare) != bare else output


class _Original(Struct, gc=False):
    """The origin of a scrubbed event: the event as it was logged."""

    event: Event

    @property
    def name(self) -> str:
        return _scrub_label(self.event.origin.name) or ""

    def record(self, event: Event) -> Record:
        record = self.event.record()
        if record.get("output_ref") and isinstance(preview := record.get("output"), str) and preview.endswith("…"):
            record["output"] = preview.rstrip(_TOKEN_CHARACTERS) + "…"  # the cut may have left half a secret
        for name in ("output", "error"):
            if isinstance(record.get(name), str):
                record[name] = _with_secrets_whole(record[name])
        scrubbed, kinds = DEFAULT_REDACTOR.redact_value(record)
        return cast(Record, scrubbed | {"redacted": kinds} if kinds else scrubbed)


def _scrub_event(event: Event) -> Event:
    copy = replace(event, origin=_Original(event))
    copy.user_id, copy.name, copy.status = map(_scrub_label, (event.user_id, event.name, event.status))
    if isinstance(copy, Call):
        copy.model = _scrub_label(copy.model)
    elif isinstance(copy, Correction):
        named: dict[str, Any] = DEFAULT_REDACTOR.redact_value({copy.field: copy.value})[0]
        ((copy.field, copy.value),) = named.items()
    return copy


class _ScrubbedLog(PreparedLog):
    def __init__(self, log: Log, events: list[Event]) -> None:
        super().__init__(events, log.path)
        self.format = log.format
        self.sid = scrub(log.sid)
        self.abilities = log.abilities
        self._log = log

    def problems(self, *, settled: bool = True) -> list[Problem]:
        return self._log.problems(settled=settled)

    def object(self, ref: str) -> bytes:
        if ref.startswith(REMOVED):
            return dumps(ref)  # an input that is named like a secret: its reference was scrubbed in place of its value
        return _scrub_bytes(self._log.object(ref))

    def body(self, event: Event, since_line: int = 1) -> bytes | None:
        body = self._log.body(cast(_Original, event.origin).event, since_line)
        return body and _scrub_bytes(body)

    def clock_steps(self, w: str) -> list[tuple[Event, float]]:
        return self._log.clock_steps(w)


def scrubbed(view: View, event: Event) -> tuple[View, Event]:
    """The same view and event, as far as the view reaches, with every payload and object scrubbed as it is read."""
    session = view.session
    place = session.position(event)
    reach = max(count_through(session.events, view.cut), place + 1)
    events = list(map(_scrub_event, session.events[:reach]))
    copy = Session(_ScrubbedLog(view.log, events), view.session.window.total_seconds()).read_all()
    return copy.view(raw=view.raw), events[place]


class ScrubbedCopy(SessionPart):
    """The same for a session that grows: each event is copied once, when the copy is next asked for."""

    def start_over(self) -> None:
        self._copies: dict[Event, Event] = {}
        self._log = _ScrubbedLog(self.session.log, [])
        self._copy = Session(self._log, self.session.window.total_seconds())

    def forget_bodies(self) -> None:
        self._copy.forget_bodies()

    def discard(self) -> None:
        self._copy.discard()
        super().discard()

    def find(self, event: Event) -> tuple[View, Event]:
        missing = len(self.session.events) - len(self._copies)
        if missing:
            uncopied = (each for each in reversed(self.session.events) if each not in self._copies)
            copies = {each: _scrub_event(each) for each in reversed(list(islice(uncopied, missing)))}
            self._copies |= copies
            self._log.unread += copies.values()
            self._copy.advance()
        return self._copy.view(), self._copies[event]
