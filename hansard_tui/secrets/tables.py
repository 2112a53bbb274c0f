"""Finds the secrets in a column whose heading names one: in CSV, a drawn or aligned table, or lists of rows."""

import re
from collections.abc import Sequence

from hansard_tui.secrets.names import is_secret, looks_secret, looks_typed, secret_kind
from hansard_tui.secrets.scan import BACKSLASH, LINE_BREAK, MARGIN, QUOTE, Scan, Secret, pattern

_HEADER_CHARS = 1000
_HEADING = r"[A-Za-z_#][\w .()/#-]{0,40}+|\?column\?|"
_DELIMITER = r"[,;|\t\u2502\u2503]|\\++t"
_RULE = rf"{LINE_BREAK}{MARGIN}?[ |:+\u2500-\u257f]*?[=\u2500\u2501\u2550-]{{2}}[ |:+=\u2500-\u257f-]*+(?={LINE_BREAK})"
_REST_OF_HEADER = rf"(?:[^\r\n\\]|\\++(?![nr])){{0,{_HEADER_CHARS}}}+(?={LINE_BREAK})"
_LEAD_IN = rf"(?:.*: {QUOTE}?)?"  # as in `The query gave: id,password`
_NEXT_ROW = rf"(?:{_RULE})*+{LINE_BREAK}"
_ROW = r"(?:[^\r\n\\]|\\++(?![nr]))++"
# After the headings of `INSERT INTO t (...) VALUES`, or of `columns` and `rows`, or in a list of rows.
_LISTED_HEADINGS = (
    rf"(?P<rest>{QUOTE}?(?:,\s*+{QUOTE}?[\w ]{{1,40}}+{QUOTE}?){{0,100}}+)\s*+[)\]]"
    rf"(?:\s*+(?i:values)\s*+|,\s*+{QUOTE}?(?:rows|data|values){QUOTE}? ?[:=]\s*+[\[(]\s*+|(?P<plain>,\s*+))(?=[\[(])"
)
_FIRST_ROW = r"[\[(]\s*+[\[(][^()\[\],]*+,[^()\[\]]*+\Z"
_LISTED_CELL = (
    rf"""\s*+(?:(?P<quote>{QUOTE})(?P<text>(?:(?!(?P=quote)\s*+[,)\]]).){{0,2000}}+)(?P=quote)"""
    r"""|(?:[^\s,()\[\]"']|\([^()]{0,200}+\))++)\s*+(?P<after>[,)\]])"""
)


def secret_columns(headings: Sequence[object]) -> dict[int, str]:
    """The headings that name a secret, by place. Empty if these are no headings, but a row or a name and its value."""
    names = [heading for heading in headings if isinstance(heading, str)]
    columns = {place: name for place, name in enumerate(names) if secret_kind(name)}
    if not columns or len(names) < len(headings):
        return {}
    are_headings = all(pattern(_HEADING).fullmatch(name) and not _is_value(name) for name in names)
    return columns if are_headings else {}


def _is_value(cell: str) -> bool:
    return looks_typed(cell) and "_" not in cell and not (cell[-1].isdigit() and secret_kind(cell))


def find_column(scan: Scan, name: str, name_end: int) -> None:
    """If the name is a heading, finds the secrets in its table."""
    text = scan.text
    if name_end in scan.last_table:
        return
    if listed := pattern(_LISTED_HEADINGS).match(text, name_end):
        scan.last_table = range(listed.end(), _find_listed(scan, name, listed))
        return
    rest = pattern(_REST_OF_HEADER).match(text, name_end)
    if not rest:
        return
    lead = _last_line(scan.before(name_end, _HEADER_CHARS))
    line_start, end = name_end - len(lead), rest.end()
    start = _skip(text, line_start, _LEAD_IN, name_end)
    after = pattern(rf"{QUOTE}? *+({_DELIMITER})").match(rest[0])
    beside = after or pattern(rf"({_DELIMITER}) *+{QUOTE}?\Z").search(lead.removesuffix(name)[-50:])
    end = _find_delimited(scan, start, end, beside[1], line_start) if beside else _find_aligned(scan, start, end)
    scan.last_table = range(start, end + 1)


def _last_line(text: str) -> str:
    line = text.rpartition("\n")[2]
    return pattern(LINE_BREAK).split(line)[-1] if "\\" in line else line


def _cells(text: str, start: int, delimiter: str, *, escaped: bool) -> tuple[list[tuple[int, int]], int]:
    """The places of one row's cells, without their quotes and padding, and where the row ends."""
    stop = re.escape(delimiter)
    # Where line breaks are escaped, the table is inside a string, which a quote ends.
    character = rf"""[^\r\n"\\]|{BACKSLASH}|\\++t""" if escaped else r"[^\r\n]"
    cell = pattern(
        rf""" *+(?:(?P<quote>\\*+")(?P<quoted>(?:(?!(?P=quote))[\s\S]|(?P=quote){{2}}){{0,2000}}+)(?P=quote) *+"""
        rf"""(?={stop}|{LINE_BREAK}|\\*+"|\Z)|(?P<bare>(?:(?!{stop})(?:{character}))*+))"""
    )
    cells = []
    while match := cell.match(text, start):
        if match["quote"]:
            cells.append(match.span("quoted"))
        else:
            cells.append((match.start("bare"), match.start("bare") + len(match["bare"].rstrip())))
        start = match.end()
        if not text.startswith(delimiter, start):
            break
        start += len(delimiter)
    return cells, start


def _find_delimited(scan: Scan, start: int, end: int, delimiter: str, line_start: int) -> int:
    """Like the two below, it is given the headings and returns where the table ends."""
    text = scan.text
    escaped = text[end] == "\\"
    margin = pattern(MARGIN).match(text, start, end)
    header, _ = _cells(text, margin.end() if margin else start, delimiter, escaped=escaped)
    headings = [text[left:right] for left, right in header]
    columns = secret_columns(headings)
    if not pattern(_RULE).match(text, end):
        # Code has lists of names too, but with spaces, or with a comma at the end.
        is_spaced = f"{delimiter} " in text[start:end]
        may_be_spaced = delimiter == "," and text[start] != " " and not scan.has_code
        if len(headings) < 2 or not headings[-1] or (is_spaced and not may_be_spaced):
            return end
    if not columns or _follows_a_row(scan.before(line_start, _HEADER_CHARS), text[start:end], delimiter):
        return end
    while row := pattern(_NEXT_ROW).match(text, end):
        row_start = _skip(text, row.end(), MARGIN, len(text)) if margin else row.end()
        cells, row_end = _cells(text, row_start, delimiter, escaped=escaped)
        if len(cells) == 1:
            break
        if len(cells) == len(header):
            for place, name in columns.items():
                _add(scan, name, *cells[place])
        end = row_end
    return end


def _find_aligned(scan: Scan, start: int, end: int) -> int:
    """Spaces are a weak sign of a table, so each value must look like a secret."""
    text = scan.text
    header = text[start:end]
    is_ruled = pattern(_RULE).match(text, end) is not None
    is_frame = header.startswith("  ") and pattern(rf"{LINE_BREAK}0  ").match(text, end)  # as pandas prints one
    if not (is_ruled or is_frame or ("  " in header.strip() and (header.isupper() or not scan.has_code))):
        return end
    headings = list(pattern(r"\S++").finditer(header))
    columns = [headings[place] for place in secret_columns([heading[0] for heading in headings])]
    while columns and (row := pattern(rf"{_NEXT_ROW}({_ROW})").match(text, end)):
        row_start, end = row.span(1)
        for word in pattern(r"""[^\s"'\\]++""").finditer(text, row_start, end):
            for heading in columns:
                is_below = word.start() - row_start < heading.end() and word.end() - row_start > heading.start()
                if is_below and looks_secret(heading[0], word[0]):
                    _add(scan, heading[0], *word.span())
    return end


def _find_listed(scan: Scan, name: str, listed: re.Match[str]) -> int:
    text, from_last = scan.text, listed["rest"].count(",")
    start = listed.end() + 1
    # Rows that nothing announces count only at the start of a list. A pair that starts with the name holds its value.
    if listed["plain"] and (scan.has_code or not pattern(_FIRST_ROW).search(scan.before(listed.start(), 300))):
        return start
    cells: list[re.Match[str]] = []
    while cell := pattern(_LISTED_CELL).match(text, start):
        cells.append(cell)
        start = cell.end()
        if cell["after"] == ",":
            continue
        if len(cells) > from_last and cells[-1 - from_last]["quote"]:
            _add(scan, name, *cells[-1 - from_last].span("text"))
        next_row = pattern(r",\s*+[\[(]").match(text, start)
        if not next_row:
            break
        cells, start = [], next_row.end()
    return start


def _skip(text: str, start: int, source: str, end: int) -> int:
    match = pattern(source).match(text, start, end)
    return match.end() if match else start


def _follows_a_row(previous: str, line: str, delimiter: str) -> bool:
    """Then the line is a row itself, such as a name beside its value."""
    lines = pattern(LINE_BREAK).split(pattern(_RULE).sub("", previous))
    return len(lines) > 1 and lines[-2].count(delimiter) == line.count(delimiter) and not lines[-2].endswith(":")


def _add(scan: Scan, name: str, start: int, end: int) -> None:
    if is_secret(name, scan.text[start:end]):
        scan.found.append(Secret(start, end, secret_kind(name) or "secret"))
