"""Takes alerts from the journals to one receiver: in order, again after a failure, and summarised in a flood."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor

from hansard_tui.watching.journal import Journal, Letter
from hansard_tui.watching.receivers import NotDelivered, Receiver

BURST = 10  # deliveries in a row
REFILL_S = 6.0  # after those, one in this long
MOST_IN_A_SUMMARY = 1000
FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 60.0
_LONGEST_ASKED_WAIT_S = 900.0


class Courier:
    """It delivers on a thread of its own, so a slow receiver holds up nothing else."""

    def __init__(
        self,
        receiver: Receiver,
        journals: Collection[Journal],
        wake: Callable[[], None],
        warn: Callable[[str], None],
    ) -> None:
        self._receiver, self._journals, self._wake, self._warn = receiver, journals, wake, warn
        self._thread = ThreadPoolExecutor(1, receiver.name)
        self._job: Future[None] | None = None
        self._carried: list[Letter] = []
        self._allowance = float(BURST)
        self._refilled_at = time.monotonic()
        self._failures = 0
        self._retry_at = 0.0

    def work(self) -> None:
        """Call it only when the journals are saved: nothing may leave that a restart would find again."""
        if self._job and self._job.done():
            self._settle(self._job)
        now = time.monotonic()
        self._allowance = min(BURST, self._allowance + (now - self._refilled_at) / REFILL_S)
        self._refilled_at = now
        if self._job or now < self._retry_at or self._allowance < 1:
            return
        letters = self._waiting()
        if letters:
            self._carried = letters[:1] if len(letters) <= self._allowance else letters
            self._job = self._thread.submit(self._receiver.deliver, [letter.alert for letter in self._carried])
            self._job.add_done_callback(lambda _: self._wake())

    def close(self) -> None:
        """Waits for a delivery under way, which would otherwise be repeated at the next start."""
        if self._job:
            self._settle(self._job)
        self._thread.shutdown()

    def _waiting(self) -> list[Letter]:
        name = self._receiver.name
        letters = [letter for journal in self._journals for letter in journal.letters(name, MOST_IN_A_SUMMARY)]
        return sorted(letters, key=lambda letter: letter.alert["raised"])[:MOST_IN_A_SUMMARY]

    def _settle(self, job: Future[None]) -> None:
        self._job = None
        try:
            job.result()
        except NotDelivered as failure:
            self._try_later(failure)
            return
        for letter in self._carried:
            letter.journal.set_delivered(letter.number)
        for journal in self._journals:
            journal.save()
        if self._failures:
            self._warn(f"--{self._receiver.name} works again")
        self._allowance -= 1
        self._failures = 0

    def _try_later(self, failure: NotDelivered) -> None:
        wait = min(FIRST_RETRY_S * 2 ** min(self._failures, 16), _LONGEST_RETRY_S)
        wait = max(wait, min(failure.retry_after_s or 0, _LONGEST_ASKED_WAIT_S))
        self._failures += 1
        self._retry_at = time.monotonic() + wait
        self._warn(f"--{self._receiver.name} failed: {failure}. Its alerts are kept, and tried again in {wait:g} s")
