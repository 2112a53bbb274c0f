"""The prompt revisions that a session's model calls ran under."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import cast

from msgspec import Struct

from hansard_tui.log.events import CORRECTION, Call, Correction, Event, order_key
from hansard_tui.revisions.usage import Firsts, Usage, UsageCounter
from hansard_tui.sessions.ordering import Groups, count_through, place_of
from hansard_tui.sessions.view import View


class RevisionUse(Struct):
    rev: str
    first: Call
    last: Call
    calls: int
    names: list[str]
    models: list[str]  # asked for
    versions: list[str]  # that answered
    namesakes: list[str]  # other revisions that carry one of its names
    sids: list[str]
    usage: Usage | None = None  # None if it was not asked for, or is still being counted


def revisions(view: View, *, usage: bool = False, seconds: float | None = None) -> list[RevisionUse]:
    """In order of first use. Past `seconds`, names and models are given as far as they have been read."""
    counted = UsageCounter.of(view.session).count(seconds, usage=usage) and usage
    corrected = _calls_corrected(view)
    uses = [_use(view, rev, counted, corrected) for rev in view.index.revisions]
    return sorted(filter(None, uses), key=lambda use: order_key(use.first))


def revision_use(view: View, rev: str, seconds: float | None = None) -> RevisionUse | None:
    """With its usage, unless counting would take over `seconds`. None if no call in view ran under it."""
    return _use(view, rev, UsageCounter.of(view.session).count(seconds), _calls_corrected(view))


def _calls_corrected(view: View) -> bool:
    """In any view: the index files a corrected call under both its values, so its groups then need sifting."""
    return any(cast(Correction, fix).field in ("rev", "model") for fix in view.index.of_type(CORRECTION))


def _use(view: View, rev: str, counted: bool, corrected: bool) -> RevisionUse | None:
    def known(firsts: dict[str, Firsts], key: str) -> list[str]:
        pairs = sorted(firsts.get(key, {}).items(), key=lambda pair: order_key(pair[1]))
        return [value for value, first in pairs if view.known(first)]

    groups = view.index.revisions
    calls = cast(list[Call], list(view.members(groups, rev)) if corrected else groups.get(rev, []))
    if not (count := count_through(calls, view.cut)):
        return None
    counter = UsageCounter.of(view.session)
    names = known(counter.names, rev)
    return RevisionUse(
        rev,
        calls[0],
        calls[count - 1],
        count,
        names,
        known(counter.models, rev),
        known(counter.versions, rev),
        namesakes=list({other: None for name in names for other in known(counter.named, name) if other != rev}),
        sids=[view.session.sid],
        usage=counter.usage(view, rev) if counted else None,
    )


def merged(uses: Iterable[RevisionUse]) -> list[RevisionUse]:
    """One entry for each revision, from the entries of several sessions. It takes them over."""
    by_rev: dict[str, RevisionUse] = {}
    for use in sorted(uses, key=lambda use: order_key(use.first)):
        whole = by_rev.setdefault(use.rev, use)
        if whole is not use:
            whole.last = max(whole.last, use.last, key=order_key)
            whole.calls += use.calls
            whole.sids += use.sids
            for have, more in ((whole.names, use.names), (whole.models, use.models), (whole.versions, use.versions)):
                have += [value for value in more if value not in have]
            if whole.usage and use.usage:
                whole.usage += use.usage
    by_name: dict[str, list[str]] = {}
    for use in by_rev.values():
        for name in use.names:
            by_name.setdefault(name, []).append(use.rev)
    for use in by_rev.values():
        use.namesakes = list({other: None for name in use.names for other in by_name[name] if other != use.rev})
    return list(by_rev.values())


def call_before_change(view: View, call: Call) -> Call | None:
    """The latest earlier call under another revision or, if there is none, with another model."""
    before = _latest_other(view, call, view.index.revisions) or _latest_other(view, call, view.index.models_asked)
    if before is None and (response := view.response(call)):
        before = _latest_other(view, response, view.index.models_answering)
    return view.call_of(before) if before else None


def _latest_other(view: View, event: Event, groups: Groups) -> Event | None:
    """The latest earlier event of this type that has another value for the groups' attribute."""

    def value_of(other: Event) -> str | None:
        return cast(str | None, getattr(view.corrected(other), groups.attribute))

    value = value_of(event)
    if value is None or len(groups) < 2:
        return None
    events, same = view.index.of_type(event.type), groups[value]
    place, can_skip = place_of(events, event), not _calls_corrected(view)
    while place > 0:
        earlier = events[place - 1]
        if value_of(earlier) not in (value, None) and view.in_one_series(event, earlier):
            return earlier
        place -= _run_length(events, place - 1, same) if can_skip and value_of(earlier) == value else 1
    return None


def _run_length(events: list[Event], place: int, same: Sequence[Event]) -> int:
    """How many events in a row, back from `place`, are in `same`. A run may be too long to walk for each frame."""
    rank = place_of(same, events[place])
    return max(1, bisect_left(range(rank + 1), True, key=lambda back: events[place - back] is not same[rank - back]))
