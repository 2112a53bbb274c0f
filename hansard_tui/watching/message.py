"""What is said of a match outside this program. It is worded from a scrubbed copy of the session."""

import hashlib
from datetime import UTC, datetime

from hansard_tui.attribution.answers import Answer, answer_of
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.log.decode import dumps, format_time
from hansard_tui.log.events import Event, Record
from hansard_tui.present.alerts import deed_of, opening_command
from hansard_tui.present.answers import answer_json, answer_spans, headline
from hansard_tui.present.doubts import broken_chain_json
from hansard_tui.present.lines import plain
from hansard_tui.present.words import event_title, naming_of
from hansard_tui.report.scrubbed import ScrubbedCopy
from hansard_tui.secrets.redaction import scrub
from hansard_tui.sessions.view import View
from hansard_tui.watching.alarms import Match
from hansard_tui.watching.root import key_of


def alert_json(match: Match) -> Record:
    session, listing = match.reading.session, match.reading.listing
    view, event = ScrubbedCopy.of(session).find(match.event)
    identity = dumps([str(listing.path), key_of(session, match.event), match.rule.text])
    broken = broken_chain_json(doubts_about(session))
    return {
        "sid": scrub(session.sid),
        "id": scrub(event.id),
        "ts": event.ts and format_time(event.ts),
        "rule": scrub(match.rule.text),
        "action": event_title(view, event, 200),
        **_answer_json(match),
        **{key: scrub(text) for key, text in broken.items()},
        "open": opening_command(scrub(str(listing.path)), scrub(event.id)),
        "key": hashlib.sha256(identity).hexdigest()[:24],
        "raised": format_time(datetime.now(UTC)),
    }


def _answer_json(match: Match) -> Record:
    session = match.reading.session
    deed = deed_of(session.view(), match.event)
    if deed is None:
        return {"answer": None, "headline": None}
    view, copy = ScrubbedCopy.of(session).find(deed)
    answer, true_answer = answer_of(view, copy), answer_of(session.view(), deed)
    causes, true_causes = ([message.id for message in each.messages] for each in (answer, true_answer))
    if (answer.grade, causes) == (true_answer.grade, true_causes):
        return {"answer": answer_json(copy.id, answer, naming_of(view)), "headline": plain(headline(view, copy).spans)}
    # A secret was the evidence, so the copy would mislead. The true names are given, with nothing quoted.
    bare = Answer(true_answer.grade, _copies(view, true_answer.messages), rivals=_copies(view, true_answer.rivals))
    naming = naming_of(view)
    return {"answer": answer_json(copy.id, bare, naming), "headline": plain(answer_spans(bare, naming)) + "."}


def _copies(view: View, messages: tuple[Event, ...]) -> tuple[Event, ...]:
    return tuple(filter(None, (view.resolve(message.id) for message in messages)))
