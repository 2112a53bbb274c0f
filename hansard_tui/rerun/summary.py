"""A run's results, counted by kind, with the first few of each."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from hansard_tui.rerun.results import SAME, Result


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
