"""A report's section on the experiments that were kept for its event."""

from collections.abc import Iterator
from itertools import groupby

from hansard_tui.present.experiments import finding_lines
from hansard_tui.present.flags import NOTE, WARNING
from hansard_tui.present.lines import Line, plain
from hansard_tui.report.case import Case
from hansard_tui.report.document import Block, Paragraph, Points, Spans, paragraph
from hansard_tui.rerun.bisect.findings import findings_on

_METHOD = (
    "After the event, the recorded request was sent to a model again, with parts taken out or put back, and the "
    "replies that did the same were counted. No tool was run. These results are kept apart from the log, so its "
    "integrity check does not cover them."
)


def experiment_blocks(case: Case) -> Iterator[Block]:
    found = findings_on(case.view, case.event)
    if found:
        yield paragraph(_METHOD, "dim")
    for finding in found:
        for is_point, lines in groupby(finding_lines(case.view, finding), lambda each: bool(each.prefix)):
            if is_point:
                yield _points(list(lines))
            else:
                yield from (Paragraph(each.spans) for each in lines)


def _points(lines: list[Line]) -> Points:
    """An indented line carries on the point before it."""
    items: list[tuple[str, Spans]] = []
    for each in lines:
        mark = plain(each.prefix).strip()
        if not mark:
            items[-1][1].extend([(" ", ""), *each.spans])
        elif mark.isdigit():
            items.append((NOTE, [(f"({mark}) ", ""), *each.spans]))
        else:
            items.append((WARNING if each.prefix[0][1] == "warning" else NOTE, list(each.spans)))
    return Points(items)
