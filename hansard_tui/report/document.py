"""What a report is made of, whichever format it is written in. As everywhere, spans hold raw text."""

from msgspec import Struct

from hansard_tui.present.lines import Line, Span

Spans = list[Span]


class Paragraph(Struct):
    spans: Spans


class Points(Struct):
    items: list[tuple[str, Spans]]  # the role that colours its bullet, and its text


class LabelledRows(Struct):
    rows: list[tuple[str, Spans]]  # label, value


class Quote(Struct):
    source: Spans
    text: Spans


class Table(Struct):
    head: list[str]
    rows: list[list[Spans]]
    marked: int | None = None  # the row to stand out


class Listing(Struct):
    """Lines as the app draws them, in a fixed-width font."""

    lines: list[Line]


Block = Paragraph | Points | LabelledRows | Quote | Table | Listing


class Section(Struct):
    title: str
    blocks: list[Block]


class Report(Struct):
    title: str
    subtitle: str
    sections: list[Section]  # the first is the answer
    footer: str


def paragraph(text: str, role: str = "") -> Paragraph:
    return Paragraph([(text, role)])
