"""Whether a message was part of a request, however the harness quoted, split or rendered it."""

import re
from collections.abc import Set
from functools import cached_property

from hansard_tui.evidence.requests import Sent, sent, sent_for
from hansard_tui.log.events import Event
from hansard_tui.sessions.session import Cache
from hansard_tui.sessions.view import View
from hansard_tui.text.matching import Phrase, Text, find_phrase

# What a chat service stores, and a harness renders: mentions, links, channels, emoji and emphasis.
_CHAT_MARKUP = (
    r"<at\b[^<>]*>[^<>]*</at>|<(?:[@#!:]|[at]:|https?:|mailto:)[^<>]*>|^\s*(?:@\S+\s+)+"
    r"|:[a-z][\w+-]*:|[*~`]+|\b_|_\b|&\w+;|\]\([^)\s]*\)|\["
)


def on_wire(view: View, call: Event, message: Event) -> bool | None:
    """Whether the message's text is in the request. None if the log cannot tell."""
    sought = _sought(view, message)
    if call in sought.by_call:
        return sought.by_call[call]
    found = sought.is_in(sent(view, call))
    if found is not None:  # a missing request may yet arrive
        sought.by_call[call] = found
    return found


def was_shown(view: View, event: Event, message: Event) -> bool | None:
    """`on_wire` for the call behind an event, and a message from about the time of its turn."""
    seen = sent_for(view, event)
    return carries(view, seen, message) if seen else None


def carries(view: View, seen: Sent, message: Event) -> bool | None:
    return _sought(view, message).is_in(seen)


def is_newest_in(view: View, seen: Sent, message: Event) -> bool:
    """Whether a message stands after the last reply in a request's history, and so is what the model had to answer."""
    latest, wordings = seen.unanswered, _sought(view, message).wordings
    return any(find_phrase(wording.text, latest.raw) or wording.is_in(latest) for wording in wordings)


class _Wording:
    def __init__(self, text: str, speaker: str) -> None:
        self.text = text
        self._speaker = speaker
        # Each request mostly repeats the one before, so only what is new in it has to be searched.
        self._not_in: Set[int] = frozenset()

    def is_anywhere_in(self, seen: Sent) -> bool | None:
        """None if it may be there by chance, as "yes" may be in a prompt or a tool's result."""
        unsearched = seen.passages.keys() - self._not_in
        holders = [key for key in unsearched if self.is_in(seen.text(seen.passages[key]))]
        if not holders:
            self._not_in = seen.passage_keys
            return False
        return self._whole.distinctive or not seen.by_people.keys().isdisjoint(holders) or None

    def is_in(self, text: Text) -> bool:
        return text.holds(self._whole) or (bool(self._pieces) and all(map(text.holds, self._pieces)))

    @cached_property
    def _whole(self) -> Phrase:
        return Phrase(self.text)

    @cached_property
    def _pieces(self) -> list[Phrase]:
        """What is left whole when a harness starts each line with a name or a quote mark, or renders its markup."""
        pieces = re.split(f"\n|{_CHAT_MARKUP}", self.text.removeprefix(f"{self._speaker}:"))
        return [] if pieces == [self.text] else [Phrase(piece) for piece in pieces if piece.strip()]


class _Sought:
    """A message, in its words as logged and as corrected: either may be what was sent."""

    def __init__(self, message: Event, corrected_texts: list[object]) -> None:
        record = message.record()
        texts = [text for text in (record.get("text"), *corrected_texts) if isinstance(text, str) and text.strip()]
        self.wordings = [_Wording(text, message.user_id or "") for text in texts]
        self.by_call: dict[Event, bool] = {}
        self._is_incomplete = not texts or bool(record.get("redacted"))

    def is_in(self, seen: Sent) -> bool | None:
        if seen.request is None:
            return None
        if any(seen.has_typed(wording.text) for wording in self.wordings):
            return True  # as nearly always, so the slower search below is seldom needed
        found = [wording.is_anywhere_in(seen) for wording in self.wordings]
        if any(found):
            return True
        is_in_doubt = None in found or self._is_incomplete or bool(seen.gaps)
        return None if is_in_doubt or any(seen.may_be_scrubbed(each.text) for each in self.wordings) else False


class _LatelySought(Cache[_Sought]):
    """A message is looked for in many requests."""

    size = 512


def _sought(view: View, message: Event) -> _Sought:
    fixes = [fix for fix in view.corrections(message) if fix.field == "text"]
    cache = _LatelySought.of(view.session)
    return cache.get((message, *fixes), lambda: _Sought(message, [fix.value for fix in fixes]))
