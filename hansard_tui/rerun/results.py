"""What became of each call that was sent again. The structs are also the stored and printed JSON."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import asdict

from hansard_tui.rerun.compare import KINDS, UNSTABLE, Decision, divergence, inconclusive, text_similarity

SAME = "same"
DIVERGED = "diverged"
ERROR = "error"


class Caveat(Struct):
    """A reason why what is sent is not all that the model saw."""

    kind: str  # scrubbed, reconstructed or held_by_provider
    text: str


class Change(Struct):
    """What an edit did to a request. A side that lacks the part is left out."""

    part: str
    old: Any = UNSET
    new: Any = UNSET


class Subject(Struct, kw_only=True):
    """The call that is being sent again."""

    id: str
    sid: str
    session: str  # the path that opens it
    ts: datetime | None
    api: str | None = None
    rev: str | None = None
    recorded: Decision | None = None
    changes: list[Change] = []
    caveats: list[Caveat] = []


class Variant(Struct):
    """One decision, and how often it came back."""

    decision: Decision
    count: int
    kind: str | None  # None if it agrees with the record, or there is no record to compare with
    similarity: float | None


class Result(Subject, kw_only=True):
    outcome: str
    kind: str | None = None
    times: int = 0
    agreed: int = 0
    variants: list[Variant] = []  # the most frequent first
    errors: list[str] = []


def judge(subject: Subject, decisions: Sequence[Decision], errors: Sequence[str], min_similarity: float) -> Result:
    """A call is the same only if it was answered every time, and agreed every time."""
    recorded = subject.recorded
    times, errors = len(decisions) + len(errors), list(errors)
    seen: dict[Hashable, Variant] = {}
    for decision in decisions:
        if recorded and inconclusive(recorded, decision, min_similarity):
            side, cut = ("new", decision) if decision.cut_off else ("recorded", recorded)
            errors.append(f"the {side} reply was cut off ({cut.finish_reason}), so the two agree only that far")
        elif (identity := decision.identity()) in seen:
            seen[identity].count += 1
        elif recorded:
            kind = divergence(recorded, decision, min_similarity)
            seen[identity] = Variant(decision, 1, kind, text_similarity(recorded, decision))
        else:
            seen[identity] = Variant(decision, 1, None, None)
    variants = sorted(seen.values(), key=lambda variant: -variant.count)
    agreed = sum(variant.count for variant in variants if not variant.kind) if recorded else 0
    kinds = [variant.kind for variant in variants if variant.kind]
    if decisions and not recorded:
        errors.append("there is no recorded decision to compare with")
    result = Result(**asdict(subject), outcome=ERROR, times=times, agreed=agreed, variants=variants, errors=errors)
    if kinds:
        result.outcome = DIVERGED
        result.kind = UNSTABLE if agreed else min(kinds, key=KINDS.index)
    elif agreed and not errors:
        result.outcome = SAME
    return result


class Summary:
    def __init__(self, results: Iterable[Result], kept: int | None) -> None:
        """`kept` is how many results of each kind to hold on to; None keeps all."""
        self.outcomes: Counter[str] = Counter()
        self.groups: Counter[str] = Counter()  # each kind of divergence, and errors
        self.caveats: Counter[str] = Counter()
        self.examples: dict[str, list[Result]] = defaultdict(list)
        for result in results:
            self.outcomes[result.outcome] += 1
            self.caveats.update({caveat.kind for caveat in result.caveats})
            if result.outcome != SAME:
                group = result.kind or result.outcome
                self.groups[group] += 1
                if kept is None or self.groups[group] <= kept:
                    self.examples[group].append(result)
