"""Sends jobs with bounded concurrency, and journals each result as it comes."""

import asyncio
from collections.abc import Callable, Iterator

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.rerun.compare import Decision
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.rerun.job import Job, Options
from hansard_tui.rerun.results import judge
from hansard_tui.rerun.sender import Failure, Sender
from hansard_tui.rerun.store import Journal

GIVE_UP_AFTER = 20


class _Tally(Struct):
    job: Job
    position: int
    decisions: list[Decision] = []
    errors: list[str] = []


class Runner:
    def __init__(
        self, endpoint: Endpoint, options: Options, journal: Journal, on_answer: Callable[[int], None]
    ) -> None:
        """`on_answer` is told how many answers have come, or been found in the journal."""
        self._endpoint, self._options, self._journal, self._on_answer = endpoint, options, journal, on_answer
        self._answers = 0
        self._endpoint_failures = 0  # in a row

    async def run(self, jobs: Iterator[Job]) -> None:
        """Takes jobs only a little ahead of sending them, so memory does not grow with their number."""
        options = self._options
        queue: asyncio.Queue[_Tally | None] = asyncio.Queue(options.concurrency)
        sender = Sender(self._endpoint, timeout_s=options.timeout_s, retries=options.retries)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._feed(jobs, queue))
                for _ in range(options.concurrency):
                    tasks.create_task(self._work(queue, sender))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            await sender.close()

    async def _feed(self, jobs: Iterator[Job], queue: "asyncio.Queue[_Tally | None]") -> None:
        position = 0
        # In a thread, as reading the next session would otherwise use up the timeouts of calls in flight.
        while job := await asyncio.to_thread(next, jobs, None):
            position += 1
            if job.obstacle:
                self._journal.add(position, job.key, judge(job.subject, [], [job.obstacle], 1))
            elif self._journal.has(job.key):
                self._journal.reuse(position, job.key)
                self._count(self._options.times)
            else:
                tally = _Tally(job, position)
                for _ in range(self._options.times):
                    await queue.put(tally)
        for _ in range(self._options.concurrency):
            await queue.put(None)

    async def _work(self, queue: "asyncio.Queue[_Tally | None]", sender: Sender) -> None:
        while tally := await queue.get():
            job = tally.job
            answer = await sender.send(job.subject.api or "", job.body, job.headers)
            if isinstance(answer, Failure):
                tally.errors.append(answer.text)
            else:
                tally.decisions.append(Decision.of(answer))
            if len(tally.decisions) + len(tally.errors) == self._options.times:
                result = judge(job.subject, tally.decisions, tally.errors, self._options.min_similarity)
                self._journal.add(tally.position, job.key, result)
            self._count(1)
            if not (isinstance(answer, Failure) and answer.of_endpoint):
                self._endpoint_failures = 0
                continue
            self._endpoint_failures += 1
            if self._endpoint_failures >= GIVE_UP_AFTER:
                raise HansardError(
                    f"stopped after {GIVE_UP_AFTER} failures in a row; run it again to resume. The last: {answer.text}"
                )

    def _count(self, answers: int) -> None:
        self._answers += answers
        self._on_answer(self._answers)
