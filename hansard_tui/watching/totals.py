"""A session's actions, failures, tokens and latency, by person, tool and revision."""

from typing import NamedTuple, cast

from msgspec.structs import replace

from hansard_tui.attribution.answers import LIKELY, NONE, UNCLEAR, answer_of
from hansard_tui.attribution.footprint import latency_of, quantity
from hansard_tui.log.events import ACTION, REQUEST, Call, Event
from hansard_tui.present.format import listed, short
from hansard_tui.present.listing import GROUPINGS, Total, Totals, add_totals
from hansard_tui.sessions.view import View
from hansard_tui.watching.sweep import Sweep
from hansard_tui.wire.content import mapping, string


class _Share(NamedTuple):
    """What one event adds, and under which person, tool and revision."""

    values: tuple[str, str, str]
    total: Total


class Tally(Sweep):
    """A model call counts for the first action or reply that came from it."""

    def start_over(self) -> None:
        super().start_over()
        self._totals: Totals = {}
        self._shares: dict[Event, _Share] = {}

    def totals(self) -> Totals:
        return {key: replace(total) for key, total in self._totals.items()}

    def visit(self, view: View, event: Event) -> None:
        if event.type not in (ACTION, REQUEST):
            return
        share = _of_action(view, event) if event.type == ACTION else _of_call(view, cast(Call, event))
        earlier = self._shares.get(event)
        if share != earlier:
            self._shares[event] = share
            self._add(share, 1)
            if earlier:
                self._add(earlier, -1)

    def _add(self, share: _Share, times: int) -> None:
        keys = zip(GROUPINGS, share.values, strict=True)
        add_totals(self._totals, [(key, share.total) for key in keys], times)


def _of_action(view: View, action: Event) -> _Share:
    total, results = Total(actions=1), view.results(action)
    if results:
        result = results[-1]
        total.failures = int(any(view.corrected(each).failed for each in results))
        seconds = latency_of(action, result, view.record(result).get("duration_ms"))
        if seconds is not None:
            total.timed_actions, total.action_seconds = 1, seconds
    return _Share((_person(view, action), _tool(view, action), _revision(view.call_of(action))), total)


def _of_call(view: View, call: Call) -> _Share:
    total, response = Total(), view.response(call)
    if response:
        record = view.record(response)
        usage = mapping(record.get("usage"))
        total.tokens = sum(int(quantity(usage.get(name)) or 0) for name in ("input_tokens", "output_tokens"))
        total.failures = int(view.corrected(response).failed)
        seconds = latency_of(call, response, record.get("latency_ms"))
        if seconds is not None:
            total.timed_calls, total.call_seconds = 1, seconds
    deed = next(iter(view.produced(call)), None)
    if deed is None:
        return _Share(("(unclear)", "(none)", _revision(call)), total)
    return _Share((_person(view, deed), _tool(view, deed), _revision(call)), total)


def _person(view: View, deed: Event) -> str:
    """By id, which is the same in every session. Nobody is charged with what the log cannot pin on them."""
    answer = answer_of(view, deed)
    if answer.grade == NONE:
        return "(nobody)"
    if answer.grade == UNCLEAR or not answer.people:
        return "(unclear)"
    return listed(sorted(answer.people)) + ", likely" * (answer.grade == LIKELY)


def _tool(view: View, deed: Event) -> str:
    return (view.corrected(deed).name or "(unnamed)") if deed.type == ACTION else "(replies)"


def _revision(call: Call | None) -> str:
    if call is None or call.rev is None:
        return "(not recorded)"
    return f"{string(call.record().get('rev_name')) or ''} {short(call.rev)}".strip()
