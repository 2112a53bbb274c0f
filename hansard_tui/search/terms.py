"""The words after `find ROOT`. `Query.accepts` decides what matches; its tokens only narrow where to look."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from zlib import crc32

from hansard_tui.attribution.verdict import Cause
from hansard_tui.errors import HansardError
from hansard_tui.storage.entities import entity_name
from hansard_tui.storage.rows import IndexRow, spellable
from hansard_tui.storage.words import phrase_pattern, words_in

MAX_TERMS = 64
_REV_PREFIX = 4
_MAX_TOKEN_CHARS = 40
_MAX_TOKENS_ASKED = 8
_ALIASES = {"person": "user", "revision": "rev", "after": "since", "before": "until"}


def _tag(pair: str) -> str:
    return f"_{crc32(pair.encode()):x}"


def _digits(rev: str) -> str:
    return rev.removeprefix("sha256:")


def tokens_of(rows: Sequence[IndexRow]) -> str:
    """What the full-text table holds for some rows."""
    findable = [row for row in rows if row.findable]
    pairs = {pair for row in findable for pair in row.entities or ()}
    pairs.update(f"user={person}" for person in {row.user_id for row in rows} if person is not None)
    for tool, rev, *names in {(r.tool, r.rev, r.rev_name, r.model, r.model_asked) for r in findable}:
        values = (tool, rev and _digits(rev)[:_REV_PREFIX], *names)
        keys = ("tool", "rev", "rev", "model", "model")
        pairs.update(f"{key}={value}" for key, value in zip(keys, values, strict=True) if value is not None)
    words = words_in(" ".join([row.prose() for row in findable]))
    return " ".join([*map(_tag, pairs), *[word[:_MAX_TOKEN_CHARS] for word in words]])


class Query:
    """Every term has to hold."""

    def __init__(self, terms: Sequence[str]) -> None:
        if not any(term.strip() for term in terms):
            raise HansardError("say what to look for, such as customer_id=41822, user=amara or a word")
        if len(terms) > MAX_TERMS:
            raise HansardError(f"a search takes at most {MAX_TERMS} terms")
        self.since, self.until = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
        self.people: list[str] = []
        self.tokens: list[list[str]] = []  # a match has one token of each inner list
        self.session_tokens: list[list[str]] = []  # and its session has, of these
        self._pairs: list[tuple[str, str]] = []
        self._phrases: list[re.Pattern[str]] = []
        for term in map(spellable, terms):
            if pair := re.fullmatch(r"([^\W\d][\w.-]*)=(.*)", term, re.DOTALL):
                self._add_pair(entity_name(pair[1]), pair[2])
            elif term.strip():
                self._phrases.append(phrase_pattern(term))
                self.tokens += [[word[:_MAX_TOKEN_CHARS]] for word in sorted(words_in(term))[:_MAX_TOKENS_ASKED]]

    def _add_pair(self, key: str, value: str) -> None:
        if not value:
            raise HansardError(f"{key}= needs a value")
        key = _ALIASES.get(key, key)
        if key in ("since", "until"):
            from hansard_tui.text.moments import parse_moment

            if key == "since":
                self.since = max(self.since, parse_moment(value))
            else:
                self.until = min(self.until, parse_moment(value))
            return
        tags = [_tag(f"{name}={value}") for name in _spellings(key)]
        if key == "user":
            self.people.append(value)
            self.session_tokens.append(tags)
            return
        self._pairs.append((key, value))
        if key == "rev":
            if len(_digits(value)) < _REV_PREFIX:
                return
            tags.append(_tag(f"rev={_digits(value)[:_REV_PREFIX]}"))
        self.tokens.append(tags)

    def accepts(self, row: IndexRow) -> bool:
        """All but the people, for which `involves_people` needs the cause."""
        if not row.findable or not self.since <= row.time < self.until:
            return False
        if not all(_has(row, key, value) for key, value in self._pairs):
            return False
        prose = row.prose().casefold() if self._phrases else ""
        return all(phrase.search(prose) for phrase in self._phrases)

    def involves_people(self, row: IndexRow, cause: Cause | None) -> bool:
        involved = (row.user_id, row.call_user_id, *(cause.people if cause else ()))
        return all(person in involved or _names(row, "user", person) for person in self.people)


def _spellings(key: str) -> list[str]:
    """An entity may be declared under a name that a search also uses for itself, such as `person`."""
    return [key, *(alias for alias, meaning in _ALIASES.items() if meaning == key)]


def _names(row: IndexRow, key: str, value: str) -> bool:
    return row.entities is not None and any(f"{name}={value}" in row.entities for name in _spellings(key))


def _has(row: IndexRow, key: str, value: str) -> bool:
    if key == "tool" and row.tool == value:
        return True
    if key == "model" and value in (row.model, row.model_asked):
        return True
    if key == "rev" and (row.rev_name == value or (row.rev and _digits(row.rev).startswith(_digits(value)))):
        return True
    return _names(row, key, value)
