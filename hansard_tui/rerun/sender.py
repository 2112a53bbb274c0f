"""Sends jobs with bounded concurrency, tries again when a failure may pass, and journals each result."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx2
from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import MAX_LINE_BYTES
from hansard_tui.rerun.compare import Decision
from hansard_tui.rerun.endpoint import KEY_VARIABLE, Endpoint
from hansard_tui.rerun.job import Job, Options
from hansard_tui.rerun.results import judge
from hansard_tui.rerun.store import Journal
from hansard_tui.wire import parse_reply
from hansard_tui.wire.model import Reply

MAX_REPLY_BYTES = MAX_LINE_BYTES
LONGEST_WAIT_S = 300.0
FIRST_BACK_OFF_S = 0.5
_LONGEST_BACK_OFF_S = 30.0
_QUOTED_CHARACTERS = 300
GIVE_UP_AFTER = 20


class Failure(Struct):
    text: str
    may_pass: bool = False
    of_endpoint: bool = False  # it has nothing to do with this call, so the next would fare no better
    retry_after_s: float | None = None


def retry_after(headers: httpx2.Headers) -> float | None:
    """The wait that a server asks for, in seconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        moment = parsedate_to_datetime(headers["retry-after"])
        return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    return None


class Sender:
    """Shared by all the calls of a run, so that a request to slow down holds back every one of them."""

    def __init__(self, endpoint: Endpoint, options: Options) -> None:
        self._endpoint = endpoint
        self._options = options
        self._quiet_until = 0.0
        self.attempts = 0  # over all calls
        self.most_attempts = math.inf  # no retry goes past it
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        try:
            # Naming a transport turns proxies off: a call to this machine must not leave it.
            direct = httpx2.AsyncHTTPTransport(limits=limits) if endpoint.loopback else None
            self._client = httpx2.AsyncClient(transport=direct, limits=limits, timeout=None, follow_redirects=False)
        except (ValueError, ImportError, httpx2.InvalidURL) as error:
            raise HansardError(f"the proxy settings cannot be used: {error}") from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def send(self, job: Job) -> Reply | Failure:
        """A `Reply` is always one that ran to its end."""
        api = job.subject.api or ""
        url, headers = self._endpoint.url(api), self._endpoint.headers(api, job.headers)
        attempts = 0
        while True:
            while (quiet := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(quiet)
            answer = await self._attempt(api, url, headers, job.body)
            attempts += 1
            self.attempts += 1
            if isinstance(answer, Reply):
                return answer
            wait = answer.retry_after_s
            if answer.may_pass and wait is not None:
                if wait > LONGEST_WAIT_S:
                    return Failure(f"{answer.text} (the server asks for a wait of {wait:,.0f} s)", of_endpoint=True)
                self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
            if not answer.may_pass or attempts > self._options.retries or self.attempts >= self.most_attempts:
                if attempts > 1:
                    answer.text += f" ({attempts} attempts)"
                return answer
            if wait is None:
                back_off = min(FIRST_BACK_OFF_S * 2 ** (attempts - 1), _LONGEST_BACK_OFF_S)
                await asyncio.sleep(back_off * random.uniform(0.75, 1))

    async def _attempt(self, api: str, url: str, headers: dict[str, str], body: bytes) -> Reply | Failure:
        received = bytearray()
        try:
            # One deadline for the whole exchange: a read timeout would let a trickle run for ever.
            async with (
                asyncio.timeout(self._options.timeout_s),
                self._client.stream("POST", url, content=body, headers=headers) as response,
            ):
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > MAX_REPLY_BYTES:
                        return Failure(f"the reply is over {MAX_REPLY_BYTES >> 20} MB")
        except TimeoutError:
            return Failure(f"timed out after {self._options.timeout_s:g} s", may_pass=True)
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            return Failure(f"cannot connect to {self._endpoint}: {error}", may_pass=True, of_endpoint=True)
        except (httpx2.InvalidURL, UnicodeError) as error:
            return Failure(f"not a usable URL: {error}", of_endpoint=True)
        except (httpx2.HTTPError, OSError) as error:
            reason = self._masked(str(error)) or type(error).__name__
            return Failure(f"the reply was cut short: {reason}", may_pass=True)
        data = self._endpoint.mask_key(bytes(received))
        reply = parse_reply(data, api)
        if not response.is_success:
            failure = self._refusal(response, api, reply.error or data[:_QUOTED_CHARACTERS].decode(errors="replace"))
            failure.retry_after_s = retry_after(response.headers)
            if response.headers.get("x-should-retry") in ("true", "false"):  # the server knows best
                failure.may_pass = response.headers["x-should-retry"] == "true"
            return failure
        if reply.error:
            return Failure(f"the server reported an error: {reply.error[:_QUOTED_CHARACTERS]}")
        if not reply.complete:
            return Failure(f"the reply ended early, or is not a reply of {api}", may_pass=True)
        return reply

    def _masked(self, text: str) -> str:
        return self._endpoint.mask_key(text.encode(errors="replace")).decode()

    def _refusal(self, response: httpx2.Response, api: str, said: str) -> Failure:
        status = response.status_code
        text = f"HTTP {status}: {' '.join(said[:_QUOTED_CHARACTERS].split()) or response.reason_phrase}"
        if 300 <= status < 400:
            target = self._masked(response.headers.get("location", "").partition("?")[0])
            return Failure(f"HTTP {status}: a redirect to {target or 'nowhere'} was not followed", of_endpoint=True)
        if status in (401, 403):
            variable = self._endpoint.key_variable
            advice = f"the key came from {variable}" if variable else f"no key was sent; set {KEY_VARIABLE}"
            return Failure(f"{text} ({advice})", of_endpoint=True)
        if status in (404, 405, 501):
            path = urlsplit(str(response.url)).path
            return Failure(f"{text} (check the model's name, and that the endpoint speaks {api} at {path})")
        may_pass = status in (408, 409, 429) or status >= 500
        return Failure(text, may_pass, of_endpoint=status == 429)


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
        try:
            async with aclosing(Sender(self._endpoint, options)) as sender, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._feed(jobs, queue))
                for _ in range(options.concurrency):
                    tasks.create_task(self._work(queue, sender))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _feed(self, jobs: Iterator[Job], queue: asyncio.Queue[_Tally | None]) -> None:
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

    async def _work(self, queue: asyncio.Queue[_Tally | None], sender: Sender) -> None:
        while tally := await queue.get():
            job = tally.job
            answer = await sender.send(job)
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
