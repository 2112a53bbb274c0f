"""What `find` found, as lines and as JSON."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from hansard_tui.log.decode import format_time
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, REQUEST, RESULT, is_failure
from hansard_tui.present.actions import arguments
from hansard_tui.present.answers import answer_json, answer_spans, grade_glyph
from hansard_tui.present.format import count, listed, preview, short, stamp
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.words import person_span
from hansard_tui.search.find import Found, Match
from hansard_tui.storage.catalog import store_url
from hansard_tui.storage.rows import stored_value

_PREVIEW = 100
_MOST_NAMED = 5
_BREAK = ("\n", "")
_LABELS = {OUTPUT: "reply", REQUEST: "model call", RESULT: "result of an action that is not in the log"}


def _where(match: Match) -> str:
    return store_url(match.path) or str(match.path)


def _what(match: Match) -> list[Span]:
    row = match.row
    spans: list[Span]
    if row.type == ACTION:
        args = stored_value(row.args)
        shown = preview(args, _PREVIEW) if isinstance(args, str) else arguments(args, _PREVIEW)
        spans = [(preview(row.tool or ""), "tool"), (f"({shown})", "")]
    else:
        spans = [
            person_span(row.user_id, match.name_of) if row.type == MESSAGE else (_LABELS.get(row.type, row.type), "dim")
        ]
        spans += [(f": {preview(row.text, _PREVIEW)}", "")] if row.text else []
    if row.result_status is not None:
        spans += [
            (" → ", "dim"),
            (preview(row.result_status), "error" if is_failure(row.result_status) else "ok"),
        ]
    elif row.type == ACTION:
        spans.append((" → no result recorded", "dim"))
    return spans + ([(f" {preview(stored_value(row.result))}", "dim")] if row.result else [])


def _why(match: Match) -> list[Span]:
    row = match.row
    spans = [grade_glyph(match.why.answer), *answer_spans(match.why.answer, match.name_of)] if match.why.answer else []
    if match.why.without_requests:
        spans.append((" · judged without its request; see why", "warning"))
    revision = row.rev and f"revision {short(row.rev)}" + (f" ({preview(row.rev_name)})" if row.rev_name else "")
    for fact in filter(None, (revision, row.model and preview(row.model))):
        spans += [(" · " if spans else "", "dim"), (fact, "accent")]
    return spans


def _when(match: Match) -> list[Span]:
    tier = f"  {match.listing.tier}" if match.listing.is_archived else ""
    spans = [(f"{stamp(match.row.ts)}  ", "dim"), (preview(match.listing.name, 60), "strong"), (tier, "dim")]
    if match.chain_broken:
        spans.append(("  chain broken", "error"))
    return spans


def match_line(match: Match, *more: Span) -> Line:
    """When and where, then what, then why, each on a row of its own. `more` goes at the end of the first."""
    why = _why(match)
    spans = [*_when(match), *more, _BREAK, *_what(match), *([_BREAK, *why] if why else [])]
    return Line(spans, hanging=[("  ", "")])


def doubts(found: Found) -> list[str]:
    """Why the matches may not be all there are, or not true."""
    notes = [f"{name} could not be searched as it is now: {reason}" for name, reason in found.unsearched.items()]
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"{count(len(notes) - _MOST_NAMED, 'other session')} could not be searched either"]
    if found.damaged:
        notes.append(f"damaged lines or results may hide matches in {_some_of(found.damaged)}; verify lists them")
    if broken := found.sessions_with(chain_broken=True):
        notes.append(f"the hash chain is broken in {_some_of(broken)}, so those matches may be forged; run verify")
    if unchecked := found.sessions_with(chain_broken=None):
        notes.append(f"the store does not say whether the hash chain is broken in {_some_of(unchecked)}; verify does")
    return notes


def _some_of(names: list[str]) -> str:
    others = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], count(others, "other")] if others > 0 else names)


def summary(found: Found) -> str:
    searched = count(found.sessions, "session")
    if found.unsearched:
        searched += ", not all of which could be searched"
    if found.limited:
        return f"The newest {count(len(found.matches), 'match')} in {searched}; there are more."
    return f"{count(len(found.matches), 'match')} in {searched}."


def found_lines(found: Found) -> Iterator[Line]:
    for match in found.matches:
        url = store_url(match.path)
        yield match_line(match, (f"  {short(match.id)}", "dim"), *([_BREAK, (url, "dim")] if url else []))
    yield line(summary(found), "dim")


def next_step(found: Found, terms: Sequence[str]) -> str | None:
    if found.matches:
        return f"ask why with: {_why_command(found)}"
    word = next(filter(str.isalpha, terms), None)
    return word and f"a word is sought in what was said and done; if it is a person, try user={word}"


def _why_command(found: Found) -> str:
    """For the newest action that was found, or else the newest match."""
    actions = [match for match in found.matches if match.row.type == ACTION]
    newest = (actions or found.matches)[-1]
    operands = [_where(newest), newest.id]
    if any(operand.startswith("-") for operand in operands):
        operands.insert(0, "--")
    return shlex.join(["hansard-tui", "why", *operands])


def _match_json(match: Match) -> dict[str, Any]:
    row, cause = match.row, match.why.cause
    entities: dict[str, list[str]] = {}
    for pair in row.entities or ():
        name, _, value = pair.partition("=")
        entities.setdefault(name, []).append(value)
    attribution = cause and {
        "method": cause.method,
        "confidence": cause.confidence,
        "candidates": [{"user_id": user, "message_id": message} for user, message in cause.candidates],
    }
    return {
        "sid": row.sid,
        "id": row.id,
        "ts": row.ts and format_time(row.ts),
        "tier": match.listing.tier,
        "path": _where(match),
        "type": row.type,
        "turn_id": row.turn_id,
        "user_id": row.user_id or row.call_user_id,
        "tool": row.tool,
        "args": stored_value(row.args),
        "text": row.text,
        "status": row.result_status,
        "result": stored_value(row.result),
        "entities": entities,
        "rev": row.rev,
        "rev_name": row.rev_name,
        "model": row.model,
        "attribution": attribution,
        "answer": match.why.answer and answer_json(row.id, match.why.answer, match.name_of),
        "without_requests": match.why.without_requests,
        "chain_broken": match.chain_broken,
    }


def found_json(found: Found) -> dict[str, Any]:
    return {
        "matches": list(map(_match_json, found.matches)),
        "limited": found.limited,
        "sessions": found.sessions,
        "indexed": found.indexed,
        "unsearched": [{"name": name, "reason": reason} for name, reason in found.unsearched.items()],
        "damaged": found.damaged,
        "chain_broken": found.sessions_with(chain_broken=True),
    }
