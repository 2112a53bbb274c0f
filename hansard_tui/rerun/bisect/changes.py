"""Suspects that are not in a request's own text: what it had lost, and what was edited since an earlier revision."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from hansard_tui.attribution.influences import LOST_MESSAGE
from hansard_tui.evidence.contents import content_of
from hansard_tui.log.events import Call, Event
from hansard_tui.log.revision import Revision
from hansard_tui.rerun.bisect.findings import PROMPT_EDIT, SETTING, TOOL
from hansard_tui.rerun.bisect.passages import Passage, sentences
from hansard_tui.rerun.bisect.suspects import Suspect, Wording
from hansard_tui.rerun.compare import meaning
from hansard_tui.rerun.restore import missing_messages
from hansard_tui.sessions.view import View
from hansard_tui.text.align import differences
from hansard_tui.text.textdiff import similarity
from hansard_tui.wire.content import Json, as_text, objects, tool_name

MESSAGES_SEARCHED = 200
_ALIKE = 0.5  # from which a new sentence is an old one, reworded
_MOST_COMPARED = 20


def lost_messages(view: View, call: Call, known: list[Event]) -> Iterator[Suspect]:
    """`known` may be from further back than is searched."""
    for message in {each.id: each for each in (*missing_messages(view, call, MESSAGES_SEARCHED), *known)}.values():
        who = view.corrected(message).user_id
        yield Suspect(LOST_MESSAGE, content_of(view, message).text, message, who, restores=True)


def prompt_edits(call: Call, prompt: Wording, written: list[Suspect], earlier: str) -> list[Suspect]:
    """Sentence by sentence. Those of `written` that are new become edits themselves."""
    old = [sentence.excerpt for sentence in sentences(earlier)]
    new = [suspect.excerpt for suspect in written]
    places = [suspect.passage[1] for suspect in written if suspect.passage]
    kept_old, kept_new = set(old), set(new)
    edits = []
    for old_start, old_end, new_start, new_end in differences(old, new):
        gone = [sentence for sentence in old[old_start:old_end] if sentence not in kept_new]
        for suspect, place in zip(written[new_start:new_end], places[new_start:new_end], strict=True):
            if suspect.excerpt in kept_old:
                continue
            alike = [each for each in gone[:_MOST_COMPARED] if similarity(each, suspect.excerpt) >= _ALIKE]
            if not alike:
                suspect.kind, suspect.was = PROMPT_EDIT, ""
                continue
            gone.remove(was := alike[0])
            instead = prompt.text[place.start : place.end].replace(suspect.excerpt, was)
            undone = prompt, Passage(place.start, place.end, was, instead)
            edits.append(Suspect(PROMPT_EDIT, suspect.excerpt, call, was=was, within=suspect, passage=undone))
        at = places[new_end].start if new_end < len(places) else len(prompt.text)
        for was in gone:
            lead = "\n" if prompt.text[at - 1 : at].strip() else ""
            put_back = prompt, Passage(at, at, was, f"{lead}{was}\n")
            edits.append(Suspect(PROMPT_EDIT, "", call, was=was, passage=put_back))
    return edits


def setting_edits(call: Call, settings: Json, earlier: Revision) -> Iterator[Suspect]:
    return _edits(SETTING, call, earlier.settings, settings)


def tool_edits(call: Call, fields: Json, earlier: Revision) -> Iterator[Suspect]:
    old, new = ({tool_name(tool): tool for tool in objects(tools)} for tools in (earlier.tools, fields.get("tools")))
    return _edits(TOOL, call, old, new) if old and new else iter(())


def _edits(kind: str, call: Call, old: Json, new: Json) -> Iterator[Suspect]:
    for name in old | new:
        was, now = old.get(name, UNSET), new.get(name, UNSET)
        if meaning(was) != meaning(now):
            yield Suspect(kind, _written(name, now), call, name, _written(name, was), setting=(name, was))


def _written(name: str, value: Any) -> str:
    return "" if value is UNSET else f"{name} = {as_text(value)}"
