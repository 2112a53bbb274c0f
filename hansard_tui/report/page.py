"""A report as one HTML file that loads nothing and runs nothing."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files

from hansard_tui.present.lines import Line, People
from hansard_tui.present.safe import safe, safe_line
from hansard_tui.report.document import Block, LabelledRows, Listing, Paragraph, Points, Quote, Report, Spans, Table

_TAGS = {"added": "ins", "removed": "del", "match": "mark"}
_PERSON_CLASSES = [f"person p{number}" for number in range(6)]


def _text(text: str) -> str:
    return escape(safe_line(text))


class _Page:
    def __init__(self) -> None:
        self._people = People(_PERSON_CLASSES)

    def spans(self, spans: Spans) -> str:
        pieces = []
        for text, role in spans:
            shown, tag = escape(safe(text)), _TAGS.get(role, "span")
            kind = self._people.get(role) or escape(role)
            pieces.append(f'<{tag} class="{kind}">{shown}</{tag}>' if role and text else shown)
        return "".join(pieces)

    def block(self, block: Block) -> str:
        match block:
            case Paragraph(spans):
                return f"<p>{self.spans(spans)}</p>"
            case Points(items):
                points = (f'<li class="point-{escape(role)}">{self.spans(spans)}</li>' for role, spans in items)
                return f"<ul>{''.join(points)}</ul>"
            case LabelledRows(rows):
                facts = (f"<dt>{_text(label)}</dt><dd>{self.spans(spans)}</dd>" for label, spans in rows)
                return f"<dl>{''.join(facts)}</dl>"
            case Quote(source, text):
                quoted = self.spans(text)
                return (
                    f"<figure><figcaption>{self.spans(source)}</figcaption><blockquote>{quoted}</blockquote></figure>"
                )
            case Table():
                return self._table(block)
            case Listing(lines):
                return '<div class="listing">\n' + "\n".join(map(self._line, lines)) + "\n</div>"

    def _table(self, table: Table) -> str:
        rows = []
        for number, row in enumerate(table.rows):
            cells = "".join(f"<td>{self.spans(cell)}</td>" for cell in row)
            rows.append(f'<tr class="marked">{cells}</tr>\n' if number == table.marked else f"<tr>{cells}</tr>\n")
        head = "".join(f"<th>{_text(title)}</th>" for title in table.head)
        return f"<table><thead><tr>{head}</tr></thead><tbody>\n{''.join(rows)}</tbody></table>"

    def _line(self, line: Line) -> str:
        return f'<div><span class="prefix">{self.spans(line.prefix)}</span><span>{self.spans(line.spans)}</span></div>'


def as_html(report: Report) -> str:
    page, style = _Page(), files(__package__).joinpath("report.css").read_text("utf-8")
    allowed = b64encode(sha256(style.encode()).digest()).decode()
    sections = [
        "\n".join([f"<section><h2>{_text(section.title)}</h2>", *map(page.block, section.blocks), "</section>\n"])
        for section in report.sections
    ]
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'sha256-{allowed}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="format-detection" content="telephone=no, email=no, address=no, date=no">
<title>{_text(report.title)}</title>
<style>{style}</style>
</head>
<body>
<header><h1>{_text(report.title)}</h1><p>{_text(report.subtitle)}</p></header>
<main>
{"".join(sections)}</main>
<footer>{_text(report.footer)}</footer>
</body>
</html>
"""
