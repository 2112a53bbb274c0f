"""What `tier` or `prune` plans for each session, and how it went."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.storage.bucket import Unreachable
from hansard_tui.storage.survey import Holding


class Step(Struct):
    """What happens to one session."""

    holding: Holding
    to: str | None = None  # "warm", "cold" or "deleted"; None if it stays
    reason: str | None = None  # why it stays although it is old enough
    done: bool = False
    size_after: int | None = None
    error: str | None = None


class Report(Struct):
    root: Path
    dry_run: bool
    steps: list[Step] = []
    others: list[str] = []  # entries of the root that are not our sessions
    errors: list[str] = []  # those that belong to no one session
    revisions: int = 0  # files of revisions that no session needs any more
    outage: str | None = None  # why a store could not be used

    @property
    def ok(self) -> bool:
        return not self.errors and not any(step.error or step.holding.fault for step in self.steps)

    @contextmanager
    def attempt(self, step: Step | None = None) -> Iterator[None]:
        """One session's failure does not stop the others."""
        try:
            yield
        except (HansardError, OSError) as error:
            self.outage = str(error) if isinstance(error, Unreachable) else self.outage
            if step:
                step.error = str(error)
            else:
                self.errors.append(str(error))
