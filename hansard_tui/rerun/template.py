"""Fills a new prompt template with the values that a call's own template was filled with."""

import re
from itertools import product, starmap

from msgspec import Struct

# {name}, {{ name }}, ${name} and $name
_PLACEHOLDER = re.compile(r"\{\{ *([A-Za-z_][\w.]*) *\}\}|\$?\{([A-Za-z_][\w.]*)(?:[!:][^{}\s\"]*)?\}|\$([A-Za-z_]\w*)")


class Syntax(Struct, frozen=True):
    """What differs between the ways of filling a template."""

    keeps_dollar: bool = True  # "${limit}" is a price to `str.format`, and one placeholder to `string.Template`
    halves_braces: bool = False  # as `str.format` does


class Filling(Struct):
    """How a template became the prompt that was sent."""

    values: dict[str, str]
    before: str = ""  # what the harness put around it
    after: str = ""
    syntax: Syntax = Syntax()

    def fill(self, template: str) -> str:
        """Placeholders without a value stay as they are."""
        literals, slots = _split(template, self.syntax)
        filled = [self.values.get(name, written) for name, written in slots]
        return "".join([literal + value for literal, value in zip(literals, [*filled, ""], strict=True)])


def placeholders(template: str) -> set[str]:
    return {name for name, _ in _split(template, Syntax())[1]}


def _split(template: str, syntax: Syntax) -> tuple[list[str], list[tuple[str, str]]]:
    """The literal pieces, and between them each placeholder's name and spelling."""
    matches = list(_PLACEHOLDER.finditer(template))
    spans = [(match.start() + (syntax.keeps_dollar and match[0].startswith("${")), match.end()) for match in matches]
    edges = [0, *(edge for span in spans for edge in span), len(template)]
    literals = [template[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if syntax.halves_braces:
        literals = [literal.replace("{{", "{").replace("}}", "}") for literal in literals]
    names = [match[match.lastindex or 0] for match in matches]
    spellings = [template[start:end] for start, end in spans]
    return literals, list(zip(names, spellings, strict=True))


def filling_of(template: str, sent: str) -> Filling | None:
    """None unless there is exactly one way to read `sent` as this template, filled in."""
    template, sent = template.replace("\r\n", "\n"), sent.replace("\r\n", "\n")
    if template == sent:
        return Filling({})
    likelier = re.search(r"\$[A-Za-z_]", template) is None
    for syntax in starmap(Syntax, product((likelier, not likelier), (False, True))):
        literals, slots = _split(template, syntax)
        starts = _places(literals, sent)
        if starts is None:
            continue
        ends = [start + len(literal) for start, literal in zip(starts, literals, strict=True)]
        found = [(name, sent[end:start]) for (name, _), end, start in zip(slots, ends, starts[1:], strict=False)]
        if len(set(found)) == len(dict(found)):  # a name has one value throughout
            return Filling(dict(found), sent[: starts[0]], sent[ends[-1] :], syntax)
    return None


def _places(literals: list[str], sent: str) -> list[int] | None:
    """Where each literal starts, if searching from either end gives the same answer."""
    forward = _earliest(literals, sent)
    backward = _earliest([literal[::-1] for literal in reversed(literals)], sent[::-1])
    if forward is None or backward is None:
        return None
    mirrored = [len(sent) - start - len(literal) for start, literal in zip(backward[::-1], literals, strict=True)]
    return forward if forward == mirrored else None


def _earliest(literals: list[str], text: str) -> list[int] | None:
    starts, position = [], 0
    for index, literal in enumerate(literals):
        if index == 0 and text.startswith(literal):
            start = 0
        elif index == len(literals) - 1 and text.endswith(literal, position):
            start = len(text) - len(literal)
        elif (start := text.find(literal, position)) < 0:
            return None
        starts.append(start)
        position = start + len(literal)
    return starts
