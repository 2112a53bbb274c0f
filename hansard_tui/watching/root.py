"""The one follower of a whole root. It holds a session in memory only while that is live, or being read."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.log.base import Listing
from hansard_tui.log.events import Event
from hansard_tui.sessions.follower import Follower, Tracker, run_for
from hansard_tui.sessions.session import Session
from hansard_tui.sources.base import LIVE_SECONDS
from hansard_tui.storage.catalog import open_listed, open_session
from hansard_tui.watching.extent import Extent
from hansard_tui.watching.roster import NEWEST_WATCHED, Change, FolderRoster, OneSession, Roster

TICK_S = 0.25  # call `work` at least this often
ENDED_KEPT_S = 5.0
OPEN_KEPT_S = 1800.0
_SLICE_S = 0.0015
_BACKLOG_AT_ONCE = 3
_KEEPING_REQUESTS = 4  # sessions. With more in memory, requests are read again when they are needed
_SOONEST_LOOK_S = 0.5
_LATEST_LOOK_S = {True: 120.0, False: 2.0}  # by whether the roster sees every change to it
_SURVEY_REST_S = 0.2
_SURVEY_REST_EACH_S = 0.02


def key_of(session: Session, event: Event) -> str:
    """The same on every read. An event that repeats an id gets a key of its own, and cannot hide behind the first."""
    twins = session.index.with_id(event.id)
    return event.id if event is twins[0] else f"{event.id}\n{twins.index(event)}"


def event_with_key(session: Session, key: str) -> Sequence[Event]:
    """Empty if the log has been rewritten without it."""
    event_id, _, twin = key.rpartition("\n")
    if key in session.index.by_id or not twin.isdecimal():
        return session.index.with_id(key)[:1]
    return session.index.with_id(event_id)[int(twin) :][:1]


class Reading:
    """A session in memory, with the trackers that observers have put on it."""

    def __init__(self, listing: Listing, session: Session, *, is_snapshot: bool) -> None:
        self.listing, self.session, self.is_snapshot = listing, session, is_snapshot
        self.follower = Follower(session)
        self.stamp_read = ""  # all that its listing stood for with this stamp has been read
        self.is_stale = True
        self.was_unreadable = False  # when its trackers last caught up
        self.changed_at = listing.updated.timestamp() if listing.updated else 0.0
        self.looked_at = self.settled_at = 0.0
        self._urgent: list[Tracker] = []

    def track_urgently(self, tracker: Tracker) -> None:
        """It catches up after every read. Other trackers take turns with those of other sessions."""
        self._urgent.append(self.follower.track(tracker, urgent=True))

    def can_follow(self, listing: Listing) -> bool:
        """Whether reading on leads to the session as it is now listed."""
        return listing.stamp == self.listing.stamp or (listing.tier == self.listing.tier and not self.is_snapshot)

    @property
    def quiet_s(self) -> float:
        return time.time() - self.changed_at

    @property
    def is_due_a_look(self) -> bool:
        """Ever less often after a change: an edit in place, or a torn line, shows only a moment later."""
        rest = min(max(self.quiet_s / 2, _SOONEST_LOOK_S), _LATEST_LOOK_S[self.listing.segment_files])
        return time.monotonic() - self.looked_at > rest

    def keep_up(self) -> bool:
        """One slice. True if more is left."""
        run_for(self._reads(), _SLICE_S)
        if self.follower.is_behind:
            return True
        if not self.session.history_read:
            return False
        steps = chain.from_iterable(tracker.catch_up() for tracker in self._urgent)
        return run_for(steps, _SLICE_S) or self.is_stale

    def _reads(self) -> Iterator[None]:
        while self.is_stale or self.follower.is_behind:
            if not self.follower.is_behind:  # so this read looks at the files again
                self.is_stale, self.stamp_read, self.looked_at = False, self.listing.stamp, time.monotonic()
            update = self.follower.read()
            if update.restarted or (update.new and not update.is_history):
                self.changed_at = time.time()
            yield


class Observer:
    """What follows a root through a `RootFollower`."""

    def listed(self, listing: Listing, history: Extent | None) -> bool:
        """A session is new to the list, or has changed. `history` is set if it was there at the start.

        True asks for it to be read.
        """
        return False

    def listed_all(self) -> None:
        """Every session that was there at the start has been listed."""

    def unlisted(self, name: str) -> None:
        """It has gone."""

    def opened(self, reading: Reading) -> None:
        """The moment to add trackers. A session is opened again if it changes after it was let go."""

    def unreadable(self, listing: Listing, reason: str) -> None:
        """It is tried again when it changes."""


class RootFollower:
    """All the work is done in `work`, on the caller's thread. `wake` is called from others, when there is more."""

    def __init__(self, path: Path, observers: Sequence[Observer], wake: Callable[[], None]) -> None:
        self._observers, self._wake = observers, wake
        self._threads = ThreadPoolExecutor(2, "root")
        self.roster: Roster
        if path.is_dir():
            self.roster = FolderRoster(path, self._threads, wake)
        else:
            log = open_session(path).log
            log.close()
            self.roster = OneSession(path, log.sid, wake)
        self.readings: dict[str, Reading] = {}
        self.is_listed = False
        self._opening: dict[str, Future[Reading]] = {}
        self._due: OrderedDict[str, None] = OrderedDict()  # to be read, in turns
        self._unsettled: OrderedDict[str, None] = OrderedDict()  # read, with trackers that have yet to catch up
        self._backlog: OrderedDict[str, None] = OrderedDict()  # to be read when there is room
        self._wishes: OrderedDict[str, None] = OrderedDict()  # the same, but they may be withdrawn
        self._from_backlog: set[str] = set()
        self._tick_at = 0.0

    def close(self) -> None:
        self.roster.close()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for name in list(self.readings):
            self._let_go(name)

    @property
    def left_to_read(self) -> int:
        return len(self._backlog) + len(self._wishes) + len(self._from_backlog)

    def wish(self, names: Iterable[str], *, first: bool = False) -> None:
        """Have sessions read once, though they have not changed."""
        self._queue(self._wishes, names, first=first)

    def forget_wishes(self) -> None:
        self._wishes.clear()

    def _queue(self, queue: OrderedDict[str, None], names: Iterable[str], *, first: bool = False) -> None:
        wanted = [name for name in names if name not in self.readings and name not in self._from_backlog]
        queue.update(dict.fromkeys(wanted))
        for name in reversed(wanted if first else []):
            queue.move_to_end(name, last=False)
        if wanted:
            self._wake()

    def work(self) -> bool:
        """A few milliseconds of each kind, so that none can starve another. True if more is waiting."""
        self.roster.heed_hints()
        is_listing = run_for(self.roster.steps(), _SLICE_S)
        for change in self.roster.take_changes():
            self._take(change)
        if self.roster.is_complete and not self.is_listed:
            self._begin()
        if time.monotonic() >= self._tick_at:
            self._tick()
        is_reading = run_for(self._read_due(), _SLICE_S)
        is_settling = run_for(self._settle(), _SLICE_S)
        self._admit_from_backlog()
        return is_listing or is_reading or is_settling or bool(self._due)

    def _take(self, change: Change) -> None:
        name, listing = change.name, change.listing
        reading = self.readings.get(name)
        if reading and (listing is None or not reading.can_follow(listing)):
            self._let_go(name)
            reading = None
        if listing is None:
            for observer in self._observers:
                observer.unlisted(name)
            return
        asks = [observer.listed(listing, change.history) for observer in self._observers]
        if reading:
            reading.listing, reading.is_stale, reading.changed_at = listing, True, time.time()
            self._due[name] = None
            self._due.move_to_end(name, last=False)
        elif not listing.is_local and not listing.has_late_segments:
            return
        elif change.is_hinted:
            self._due[name] = None
        elif any(asks):
            self._queue(self._backlog, [name], first=self.is_listed)

    def _begin(self) -> None:
        """Sessions in use are read now, so that their next event need not wait for their history."""
        self.is_listed = True
        for observer in self._observers:
            observer.listed_all()
        newest = self.roster.newest(NEWEST_WATCHED)
        self._queue(self._backlog, [each.name for each in newest if _age_s(each) < OPEN_KEPT_S])

    def _tick(self) -> None:
        self._tick_at = time.monotonic() + TICK_S
        for name, reading in self.readings.items():
            if reading.is_due_a_look:
                reading.is_stale = True
                self._due[name] = None
        for name in [name for name, job in self._opening.items() if job.done()]:
            self._due[name] = None

    def _admit_from_backlog(self) -> None:
        while (self._backlog or self._wishes) and len(self._from_backlog) < _BACKLOG_AT_ONCE:
            name, _ = (self._backlog or self._wishes).popitem(last=False)
            self._wishes.pop(name, None)
            self._from_backlog.add(name)
            self._due[name] = None

    def _read_due(self) -> Iterator[None]:
        while self._due:
            name, _ = self._due.popitem(last=False)
            reading = self.readings.get(name) or self._open(name)
            if reading:
                with self._apart(reading):
                    queue = self._due if reading.keep_up() else self._unsettled
                    queue[name] = None
            yield

    def _open(self, name: str) -> Reading | None:
        """None if it cannot be opened, or not yet: an archive or another tool's log is opened on a thread."""
        listing = self.roster.listings.get(name)
        if listing is None:
            self._opening.pop(name, None)
            self._from_backlog.discard(name)
            return None
        try:
            if listing.opens_at_once:
                self._opening.pop(name, None)
                reading = Reading(listing, open_session(listing.path), is_snapshot=False)
            elif name in self._opening and self._opening[name].done():
                reading = self._opening.pop(name).result()
            else:
                self._open_on_a_thread(listing)
                return None
        except (HansardError, OSError) as error:
            self._from_backlog.discard(name)
            self._tell_unreadable(listing, str(error))
            return None
        if not reading.can_follow(listing):  # it changed while it was being opened
            reading.follower.discard()
            return self._open(name)
        self.readings[name], reading.listing = reading, listing
        for observer in self._observers:
            observer.opened(reading)
        return reading

    def _open_on_a_thread(self, listing: Listing) -> None:
        def open_it() -> Reading:
            is_snapshot = listing.as_listed is not None and _age_s(listing) > LIVE_SECONDS
            session = open_listed(listing) if is_snapshot else open_session(listing.path)
            return Reading(listing, session, is_snapshot=is_snapshot)

        def wake(_: object) -> None:
            self._tick_at = 0.0
            self._wake()

        if listing.name not in self._opening:
            self._opening[listing.name] = self._threads.submit(open_it)
            self._opening[listing.name].add_done_callback(wake)

    def _settle(self) -> Iterator[None]:
        """The more sessions are busy, the longer each rests, since one pass serves any number of updates."""
        rest = max(_SURVEY_REST_S, _SURVEY_REST_EACH_S * len(self._unsettled))
        for name in list(self._unsettled):
            reading = self.readings[name]
            if name in self._due or time.monotonic() - reading.settled_at < rest:
                continue
            with self._apart(reading):
                if run_for(reading.follower.catch_up(), _SLICE_S):
                    self._unsettled.move_to_end(name)
                else:
                    self._finish(name, reading)
            yield

    @contextmanager
    def _apart(self, reading: Reading) -> Iterator[None]:
        """A file that fails between being read and being judged costs its own session, until that next changes."""
        try:
            yield
        except (OSError, ObjectError) as error:
            self._let_go(reading.listing.name)
            self._tell_unreadable(reading.listing, str(error))

    def _finish(self, name: str, reading: Reading) -> None:
        reading.settled_at = time.monotonic()
        del self._unsettled[name]
        self._from_backlog.discard(name)
        failure = reading.follower.failure
        reading.was_unreadable = failure is not None
        if failure:
            self._tell_unreadable(reading.listing, failure.text)
        kept_s = OPEN_KEPT_S if reading.session.log.live else ENDED_KEPT_S
        if not self.roster.keeps_all_open and (reading.is_snapshot or reading.quiet_s > kept_s):
            self._let_go(name)
        elif len(self.readings) > _KEEPING_REQUESTS:
            reading.session.forget_bodies()

    def _let_go(self, name: str) -> None:
        self.readings.pop(name).follower.discard()
        self._unsettled.pop(name, None)
        self._from_backlog.discard(name)

    def _tell_unreadable(self, listing: Listing, reason: str) -> None:
        for observer in self._observers:
            observer.unreadable(listing, reason)


def _age_s(listing: Listing) -> float:
    return time.time() - listing.updated.timestamp() if listing.updated else float("inf")
