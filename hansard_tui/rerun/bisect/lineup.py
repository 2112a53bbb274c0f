"""Lines up the suspects for one action, the likeliest last, and sets apart the request that set it off."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from hansard_tui.attribution.answers import RECORDED, UNCLEAR, Answer, answer_of
from hansard_tui.attribution.influences import LOST_MESSAGE, Influence, all_influences_on
from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.evidence.contents import content_of
from hansard_tui.evidence.links import Links
from hansard_tui.evidence.presence import is_newest_in
from hansard_tui.evidence.requests import sent
from hansard_tui.log.events import ATTRIBUTED, Call, Event
from hansard_tui.rerun.bisect import changes
from hansard_tui.rerun.bisect.findings import REQUEST, TOOL
from hansard_tui.rerun.bisect.search import Search
from hansard_tui.rerun.bisect.suspects import Parts, Suspect
from hansard_tui.rerun.bisect.target import Target
from hansard_tui.rerun.guard import refuse_side_effects
from hansard_tui.rerun.job import filled_prompt
from hansard_tui.rerun.selection import revision_prompt
from hansard_tui.revisions.sides import stored_revision
from hansard_tui.sessions.view import View
from hansard_tui.text.terms import Terms, is_telling, terms_in
from hansard_tui.wire.content import Json, as_text
from hansard_tui.wire.model import Item, Request

_MOST_LEADS = 3
_LEAD_PRIOR = 0.2
_LEAST_SHARED = 2
_HINTED_SHARE = 0.3  # of what the leads leave


class Earlier(Struct):
    """The revision whose edits are undone, and a view of a session that ran under it."""

    view: View
    rev: str


class Lineup:
    def __init__(
        self,
        view: View,
        event: Event,
        call: Call,
        request: Request,
        fields: Json,
        target: Target,
        earlier: Earlier | None,
    ) -> None:
        self._view, self._call, self._request, self._fields = view, call, request, fields
        self.not_tried: list[str] = []
        answer = answer_of(view, event) if event.type in ATTRIBUTED else Answer(UNCLEAR)
        influences = all_influences_on(view, event) if event.type in ATTRIBUTED else []
        links = Links(view, call)
        self.asking, self.asker = self._request_in(answer, links)
        named = answer.interrupted or (() if answer.grade == UNCLEAR else answer.messages)
        self.answer_agrees = self.asker is not None and any(message.id == self.asker.id for message in named)
        # By the answer, these may be the request, although others spoke after them.
        self.other_askers = (
            [] if self.answer_agrees else [each for each in named if is_newest_in(view, sent(view, call), each)]
        )
        parts = Parts(view, call, request, links, self.asking)
        found = [
            *self._setup(parts, earlier),
            *parts.of_history(self.asker),
            *changes.lost_messages(view, call, [each.link for each in influences if each.kind == LOST_MESSAGE]),
        ]
        self.in_request = [suspect for suspect in found if suspect.kind == REQUEST]
        others = [suspect for suspect in found if suspect.kind != REQUEST]
        values = " ".join(map(as_text, target.arguments.values()))
        self._terms = frozenset(filter(is_telling, terms_in(f"{target.tool or ''} {values} {target.text or ''}")))
        self._leads = self._leads_among(others, _pointers(view, answer, influences, target))
        led_to = {lead.event.id for lead in self._leads} - {call.id}
        self._hinted = {each for each in others if self._is_hinted(each, led_to)}.difference(self._leads)
        self.suspects = sorted(others, key=self._rank)

    def search(self) -> Search:
        shares = _shares(self.suspects)
        left = 1 - _LEAD_PRIOR * len(self._leads)
        hinted = left * _HINTED_SHARE if self._hinted else 0
        total = sum(shares.values())
        priors = {suspect: (left - hinted) * share / total for suspect, share in shares.items()}
        for suspect in self._hinted:
            priors[suspect] += hinted / len(self._hinted)
        for lead in self._leads:
            priors[lead] += _LEAD_PRIOR
        numbers = {suspect: number for number, suspect in enumerate(self.suspects)}
        within = [numbers[suspect.within] if suspect.within else None for suspect in self.suspects]
        return Search(list(priors.values()), within, [numbers[lead] for lead in self._leads])

    def _request_in(self, answer: Answer, links: Links) -> tuple[Item | None, Event | None]:
        """The latest message that the agent recorded as its cause, or else the last. Any other must be proven."""
        by_people = [item for item in reversed(self._request.history) if item.role == "user"]
        if answer.grade == RECORDED:
            recorded = {message.id for message in answer.messages}
            for item in by_people:
                for message in reversed(links.events(item)):
                    if message.id in recorded:
                        return item, message
        if not by_people:
            return None, None
        return by_people[0], next(reversed(links.events(by_people[0])), None)

    def _setup(self, parts: Parts, earlier: Earlier | None) -> list[Suspect]:
        """The prompt, tools and settings, and their edits."""
        view, call, template = self._view, self._call, None
        with suppress(ObjectError):
            template = stored_revision(view.session, call.rev).prompt if call.rev else None
        written = parts.of_prompt(None if template == parts.prompt.text else template)
        described = list(parts.of_tools(self._fields))
        edits: list[Suspect] = []
        if earlier:
            try:
                revision = stored_revision(earlier.view.session, earlier.rev)
                edits += changes.setting_edits(call, self._request.settings, revision)
                edits += changes.tool_edits(call, self._fields, revision)
                prompt = filled_prompt(view, call, revision_prompt(earlier.view, earlier.rev), parts.prompt.text)
                edits += changes.prompt_edits(call, parts.prompt, written, prompt)
            except HansardError as error:
                self.not_tried.append(f"the earlier prompt: {error}")
        edited_tools = {edit.name for edit in edits if edit.kind == TOOL}
        unedited = [suspect for suspect in described if suspect.name not in edited_tools]
        return [*written, *unedited, *filter(self._is_safe_to_undo, edits)]

    def _is_safe_to_undo(self, edit: Suspect) -> bool:
        if edit.setting and edit.was:
            name, value = edit.setting
            try:
                refuse_side_effects(self._view, self._call, {"tools": [value]} if edit.kind == TOOL else {name: value})
            except HansardError:
                self.not_tried.append(f"the earlier {name}, with which the provider would do more than reply")
                return False
        return True

    def _leads_among(self, suspects: Sequence[Suspect], pointers: Iterable[tuple[Event, str]]) -> list[Suspect]:
        """For each pointer, the passage that it most likely means. The likeliest first."""
        outers = {suspect.within for suspect in suspects}
        leads: dict[Suspect, None] = {}
        for event, excerpt in pointers:
            held = [suspect for suspect in suspects if suspect.event.id == event.id and suspect not in outers]
            if held:
                quoted = terms_in(excerpt)
                leads[max(held, key=lambda suspect: self._fit(suspect, quoted))] = None
        # The answer looks only so far back. A passage with several of the action's words is as good a guess.
        shared = {each: len(terms_in(each.excerpt) & self._terms) for each in suspects if each not in outers}
        alike = [suspect for suspect in reversed(shared) if shared[suspect] >= _LEAST_SHARED]
        leads |= dict.fromkeys(sorted(alike, key=shared.__getitem__, reverse=True))
        return list(leads)[:_MOST_LEADS]

    def _fit(self, suspect: Suspect, quoted: Terms) -> tuple[float, int]:
        terms = terms_in(suspect.excerpt)
        return len(terms & quoted) / (len(terms) or 1), len(terms & self._terms)

    def _is_hinted(self, suspect: Suspect, led_to: set[str]) -> bool:
        if suspect.was is not None or suspect.event.id in led_to:
            return True
        return not self._terms.isdisjoint(terms_in(suspect.excerpt))

    def _rank(self, suspect: Suspect) -> int:
        """A suspect never comes before the one that it is within."""
        own = int(suspect in self._hinted)
        if suspect in self._leads:
            own = 2 + _MOST_LEADS - self._leads.index(suspect)
        elif suspect.restores or suspect.was is not None:
            own = 2  # what is put back may matter only beside the rest of the request
        return max(own, self._rank(suspect.within)) if suspect.within else own


def _pointers(view: View, answer: Answer, influences: list[Influence], target: Target) -> Iterator[tuple[Event, str]]:
    """What the answer suspects: each event, and the words that it has in mind."""
    asked_about = [each for each in influences if each.argument in target.arguments and not target.whole]
    instructing = [each for each in influences if each.instructs]
    yield from ((each.link, each.excerpt) for each in (*asked_about, *instructing))
    yield from ((each, content_of(view, each).text) for each in (*answer.messages[::-1], *answer.rivals))
    yield from ((each.link, each.excerpt) for each in influences)


def _shares(suspects: Sequence[Suspect]) -> dict[Suspect, float]:
    """A long result is likelier than a short one to hold the cause, but not in proportion to its length."""
    sizes = Counter(suspect.within for suspect in suspects)
    shares = {}
    for suspect in suspects:
        if suspect.within:
            shares[suspect] = sizes[suspect.within] ** -0.5
        else:
            shares[suspect] = 0.3 if suspect in sizes else 1
    return shares
