"""One rerun, from the plan that the user agrees to, to the file of its results."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from msgspec import Struct, field

from hansard_tui.errors import HansardError
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.log.events import Call
from hansard_tui.rerun.edits import Edits
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.rerun.job import Job, Options, made_decision, prepare, recorded_tokens
from hansard_tui.rerun.results import Change
from hansard_tui.rerun.selection import Opener, Selection, read_view
from hansard_tui.rerun.store import Journal
from hansard_tui.sessions.view import View

_OBSTACLES_KEPT = 20


class Plan(Struct):
    """What a run will do. Each count is of calls."""

    to_send: int = 0
    tokens: int = 0  # as recorded, in and out, for sending each once
    without_usage: int = 0
    resumed: int = 0
    blocked: int = 0  # they cannot be sent, and count as errors
    obstacles: Counter[str] = field(default_factory=Counter)  # the first few reasons
    caveats: Counter[str] = field(default_factory=Counter)
    undecided: int = 0  # left out: the recorded call failed or never ended
    inapplicable: int = 0  # left out: it lacks the part that an edit names
    unchanged: int = 0  # sent as recorded, although there are edits
    damaged_sessions: int = 0


class Rerun:
    def __init__(
        self, endpoint: Endpoint, edits: Edits, options: Options, folder: Path, scope: object, *, fresh: bool = False
    ) -> None:
        """`scope` says what was selected. An unfinished run is resumed only if that, and all it asks, is the same."""
        self.endpoint, self.edits, self.options = endpoint, edits, options
        self.plan = Plan()
        asked = [scope, endpoint.identity, edits, options.times, options.min_similarity]
        self._journal = Journal(folder, asked, fresh=fresh)
        self._chosen: dict[Opener, set[str]] = {}
        self._only_view: View | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()

    def add_call(self, view: View, call: Call) -> Job:
        job = prepare(view, call, self.edits, self.endpoint)
        self._count(view, call, job)
        return job

    def add_session(self, opener: Opener, selection: Selection, on_progress: Callable[[float], None]) -> None:
        """Keeps only the ids, so that a call that arrives after the user has agreed to the plan is not sent."""
        view = read_view(opener)
        chosen = set()
        calls = list(selection.calls(view))
        for done, call in enumerate(calls):
            on_progress(done / len(calls))
            if not made_decision(view, call):
                self.plan.undecided += 1
                continue
            job = self._batch_job(view, call)
            if job.applies:
                chosen.add(call.id)
                self._count(view, call, job)
            else:
                self.plan.inapplicable += 1
        self.plan.damaged_sessions += bool(doubts_about(view.session))
        if chosen:
            self._only_view = None if self._chosen else view
            self._chosen[opener] = chosen

    def _batch_job(self, view: View, call: Call) -> Job:
        job = prepare(view, call, self.edits, self.endpoint)
        if not job.obstacle and not job.subject.recorded:
            job.obstacle = "the recorded reply is missing or cannot be read, so there is nothing to compare with"
        # Stored with every result, the old and new prompt would outweigh all the rest.
        job.subject.changes = [Change(change.part) for change in job.subject.changes]
        return job

    def _count(self, view: View, call: Call, job: Job) -> None:
        plan = self.plan
        plan.unchanged += self.edits != Edits() and not (job.obstacle or job.subject.changes)
        if job.obstacle:
            plan.blocked += 1
            if job.obstacle in plan.obstacles or len(plan.obstacles) < _OBSTACLES_KEPT:
                plan.obstacles[job.obstacle] += 1
        elif self._journal.has(job.key):
            plan.resumed += 1
        else:
            tokens = recorded_tokens(view, call)
            plan.to_send += 1
            plan.tokens += tokens or 0
            plan.without_usage += tokens is None
            plan.caveats.update({caveat.kind for caveat in job.subject.caveats})

    def session_jobs(self) -> Iterator[Job]:
        for opener, ids in self._chosen.items():
            view = self._only_view or read_view(opener)
            calls = [call for call in view.calls() if call.id in ids and made_decision(view, call)]
            if len({call.id for call in calls}) < len(ids):
                raise HansardError(f"{view.log.path} changed during the run, and lacks calls that were planned")
            yield from (self._batch_job(view, call) for call in calls)

    async def send(self, jobs: Iterable[Job], on_answer: Callable[[int, int], None]) -> Path:
        """Returns the file of results. `on_answer` is told how many answers are in, and out of how many."""
        from hansard_tui.rerun.sender import Runner  # its HTTP client is slow to load, and a dry run needs none

        total = (self.plan.to_send + self.plan.resumed) * self.options.times
        await Runner(self.endpoint, self.options, self._journal, lambda done: on_answer(done, total)).run(iter(jobs))
        return self._journal.finish({"endpoint": str(self.endpoint), "edits": self.edits, "options": self.options})
