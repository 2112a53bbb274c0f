"""What the board knows of every session, and which trouble is new since the user looked."""

import heapq
from array import array
from collections.abc import Collection, Iterable
from functools import partial

from hansard_tui.log.base import Listing
from hansard_tui.present.listing import ALERT, LEVELS, Notice, Overview, Row, Totals, add_totals
from hansard_tui.watching.alarms import Match
from hansard_tui.watching.extent import Extent
from hansard_tui.watching.root import Observer, Reading, key_of
from hansard_tui.watching.survey import Findings, Survey, trouble_key

FEED_LENGTH = 100
_MOST_WITH_NOTICES = 5 * FEED_LENGTH  # sessions


class Board(Observer):
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.read: set[str] = set()  # those that have an overview
        self.fresh: set[str] = set()  # those with trouble that has not been looked at
        self.changed: set[str] = set()  # for a screen to empty, as it draws them
        self.failures = self.warnings = 0  # in the sessions that have been read
        self._totals: Totals = {}
        self._unended: set[str] = set()
        self._has_grown = False
        self._histories: dict[str, bytes] = {}  # until a session is first read
        self._known: dict[str, array[int]] = {}  # and from then on, the keys of its trouble
        self._alerts: dict[str, dict[str, list[str]]] = {}
        self._notices: dict[str, list[Notice]] = {}

    def listed(self, listing: Listing, history: Extent | None) -> bool:
        name = listing.name
        earlier = self.rows.get(name)
        self.rows.setdefault(name, Row(listing)).listing = listing
        self.changed.add(name)
        self._has_grown = True
        if history:
            self._histories[name] = history.packed()
            return False
        was_only_moved = earlier is not None and listing.is_archived and not listing.has_late_segments
        return not was_only_moved

    def unlisted(self, name: str) -> None:
        if name in self.rows:
            self._set_overview(self.rows[name], None)
        for by_name in (self.rows, self._histories, self._known, self._alerts, self._notices):
            by_name.pop(name, None)
        self._has_grown = True
        self.fresh.discard(name)
        self.changed.add(name)

    def opened(self, reading: Reading) -> None:
        alerts = self._alerts.setdefault(reading.listing.name, {})
        reading.follower.track(Survey(reading, alerts, partial(self._take, reading)))

    def unreadable(self, listing: Listing, reason: str) -> None:
        self.rows[listing.name].unreadable = reason
        self.changed.add(listing.name)

    def note_alert(self, match: Match) -> None:
        name, key = match.reading.listing.name, key_of(match.reading.session, match.event)
        self._alerts[name].setdefault(key, []).append(match.rule.text)
        self.rows[name].alerts += 1
        self._set_fresh(name, (self.rows[name].fresh or {}) | {trouble_key(ALERT, key): ALERT})

    @property
    def live(self) -> int:
        return sum(self.rows[name].is_live for name in self._unended)

    def dismiss(self, names: Iterable[str]) -> None:
        for name in self.fresh.intersection(names):
            self._set_fresh(name, {})

    def dismiss_alerts(self) -> None:
        for name in list(self.fresh):
            fresh = self.rows[name].fresh or {}
            self._set_fresh(name, {key: level for key, level in fresh.items() if level != ALERT})

    def take_growth(self) -> bool:
        """Whether any log has changed since this was last asked."""
        has_grown, self._has_grown = self._has_grown, False
        return has_grown

    def feed(self, level: str | None = None) -> list[Notice]:
        """What has not been looked at, and then the rest, each the newest first."""
        notices = (each for own in self._notices.values() for each in own if level in (None, each.level))
        return heapq.nlargest(FEED_LENGTH, notices, key=lambda each: (self._is_fresh(each), each.at))

    def totals(self, names: Collection[str]) -> Totals:
        """Over those of the sessions that have been read."""
        if len(names) == len(self.rows):
            return self._totals
        totals: Totals = {}
        for name in self.read.intersection(names):
            overview = self.rows[name].overview
            if overview:
                add_totals(totals, overview.totals.items())
        return totals

    def _is_fresh(self, notice: Notice) -> bool:
        return notice.key in (self.rows[notice.name].fresh or ())

    def _take(self, reading: Reading, found: Findings) -> None:
        name = reading.listing.name
        row = self.rows[name]
        unseen = {*(row.fresh or ()), *self._news(reading, found)}
        self._set_fresh(name, {key: found.troubles[key].level for key in unseen if key in found.troubles})
        self._known[name] = array("q", found.troubles)
        self._set_overview(row, found.overview)
        row.unreadable = None
        fresh_notices = filter(self._is_fresh, found.notices)
        row.news = max(fresh_notices, key=lambda each: (-LEVELS.index(each.level), each.at), default=None)
        self._notices.pop(name, None)
        if found.notices:
            self._notices[name] = found.notices
        if len(self._notices) > _MOST_WITH_NOTICES:
            listed = {notice.name for notice in (*self.feed(), *self.feed(ALERT))}
            self._notices = {name: own for name, own in self._notices.items() if name in listed}

    def _news(self, reading: Reading, found: Findings) -> set[int]:
        name = reading.listing.name
        packed = self._histories.pop(name, None)
        if packed is None:
            keys = found.troubles.keys() - self._known.get(name, ())
        else:
            later = Extent.unpacked(packed).beyond(reading.session) if found.troubles else set()
            keys = {key for key, trouble in found.troubles.items() if trouble.event in later}
        return {key for key in keys if found.troubles[key].level != ALERT}  # those were marked as they were raised

    def _set_overview(self, row: Row, overview: Overview | None) -> None:
        name = row.listing.name
        if row.overview:
            add_totals(self._totals, row.overview.totals.items(), -1)
            self.failures -= row.failures
            self.warnings -= row.warnings
        row.overview = overview
        self.read.discard(name)
        self._unended.discard(name)
        if overview:
            add_totals(self._totals, overview.totals.items())
            self.failures += row.failures
            self.warnings += row.warnings
            self.read.add(name)
            if overview.live:
                self._unended.add(name)

    def _set_fresh(self, name: str, fresh: dict[int, str]) -> None:
        self.rows[name].fresh = fresh or None
        (self.fresh.add if fresh else self.fresh.discard)(name)
        self.changed.add(name)
