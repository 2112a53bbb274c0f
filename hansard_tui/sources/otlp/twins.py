"""Two instrumentations may each record one call or run, side by side or even in different traces."""

from msgspec.structs import replace

from hansard_tui.conversation.history import ItemKey, Outline
from hansard_tui.sources.otlp.spans import Span
from hansard_tui.sources.otlp.steps import Step, says_most

_SECOND = 10**9
_MOST_COMPARED = 100  # for each library and second

SpanKey = tuple[str, str]


class Twins:
    """Of each pair, the step with more ancestors stands for both."""

    def __init__(self) -> None:
        self.traces: set[str] = set()  # those that hold a twin
        self._by_id: dict[str, Step] = {}
        self._libraries: set[str] = set()
        self._unfiled: list[Step] = []  # most files have one library, and need no search by time
        self._by_end: dict[tuple[str, int], list[Step]] = {}  # by library and second
        self._repeats: set[SpanKey] = set()
        self._others: dict[SpanKey, list[Step]] = {}

    def meet(self, steps: list[Step]) -> set[str]:
        """Takes the steps of one trace. Gives the traces in which a twin has now been found."""
        changed: set[str] = set()
        for step in steps:
            span = step.span
            if span.compared:
                continue
            span.compared = True
            self._libraries.add(span.library)
            if span.call_id in self._by_id or len(self._libraries) > 1:
                changed.update(self._pair(step))
            if span.call_id:
                self._by_id[span.call_id] = step
            self._unfiled.append(step)
        self.traces |= changed
        return changed

    def once(self, steps: list[Step]) -> list[Step]:
        return [self._joined(step) for step in steps if _key(step) not in self._repeats]

    def _pair(self, step: Step) -> tuple[str, ...]:
        for other in self._candidates(step.span):
            if _key(other) != _key(step) and _key(other) not in self._repeats and _are_twins(step, other):
                is_deeper = step.scope.depth > other.scope.depth and _key(step) not in self._repeats
                kept, repeat = (step, other) if is_deeper or _key(step) in self._others else (other, step)
                self._repeats.add(_key(repeat))
                self._others.setdefault(_key(kept), []).extend([repeat, *self._others.pop(_key(repeat), ())])
                return step.span.trace, other.span.trace
        return ()

    def _candidates(self, span: Span) -> list[Step]:
        found = [self._by_id[span.call_id]] if span.call_id in self._by_id else []
        while self._unfiled:
            step = self._unfiled.pop()
            self._by_end.setdefault((step.span.library, step.span.end // _SECOND), []).append(step)
        second = span.end // _SECOND
        for library in sorted(self._libraries - {span.library})[:_MOST_COMPARED]:
            for near in (second, second - 1, second + 1):
                found += self._by_end.get((library, near), [])[-_MOST_COMPARED:]
        return found

    def _joined(self, step: Step) -> Step:
        for other in self._others.get(_key(step), ()):
            conversation, user = step.conversation or other.conversation, step.user or other.user
            step = replace(step, content=says_most(step.content, other.content), conversation=conversation, user=user)
        return step


def _key(step: Step) -> SpanKey:
    return step.span.trace, step.span.id


def _are_twins(step: Step, other: Step) -> bool:
    """Ids alone do not tell: some servers give every reply the same one."""
    a, b = step.span, other.span
    if a.kind != b.kind or not _coincide(a, b) or _differ(a.call_id, b.call_id) or _differ(step.user, other.user):
        return False
    same_trace, same_id = a.trace == b.trace, bool(a.call_id and b.call_id)
    if a.library == b.library and not (same_trace and same_id):
        return False
    if not same_trace and a.place.tail is not b.place.tail:  # each file must open as it does alone
        return False
    if a.asked and b.asked:
        return a.asked.tool == b.asked.tool and (same_id or (same_trace and _same_arguments(a, b)))
    ours, theirs = step.content.outline, other.content.outline
    if _differ(_last_words(ours), _last_words(theirs)) or _differ(_tools_asked(ours), _tools_asked(theirs)):
        return False
    return same_id or same_trace or (_last_words(ours) is not None and _last_words(theirs) is not None)


def _coincide(a: Span, b: Span) -> bool:
    """The middle of the shorter lies within the longer. Clocks are too coarse to ask for more."""
    shorter, longer = sorted((a, b), key=lambda span: span.end - span.start)
    return shorter.start > 0 and 0 < longer.start <= (shorter.start + shorter.end) // 2 <= longer.end


def _differ(ours: object, theirs: object) -> bool:
    return ours is not None and theirs is not None and ours != theirs


def _same_arguments(a: Span, b: Span) -> bool:
    hashes = {span.asked.arguments_hash for span in (a, b) if span.asked}
    return len(hashes - {hash(repr(None))}) <= 1


def _last_words(made: Outline) -> int | None:
    users: list[ItemKey] = [said for said in made.history or () if said.role == "user"]
    return users[-1].text_hash if users else None


def _tools_asked(made: Outline) -> list[str] | None:
    return [asked.tool for asked in made.calls] if made.calls else None
