"""An alert as a line, as a summary of a flood, and as a chat message."""

import html
import re
import shlex
from collections import Counter

from hansard_tui.log.events import ATTRIBUTED, RESULT, Event, Record
from hansard_tui.present.doubts import CHAIN_BROKEN
from hansard_tui.present.format import count, preview
from hansard_tui.present.lines import Line
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.view import View

_SHOWN_IN_A_SUMMARY = 5
_LONGEST_IN_CHAT = 600
# Where a chat would begin to see a mention, a channel, a URL, a domain or a Markdown link.
_JOINTS = re.compile(r"(?<=[@#])(?=\S)|(?<=:)(?=//)|(?<=\w\.)(?=[^\W\d]{2})|(?<=\d\.)(?=\d+\.\d+\.\d)|(?<=\])(?=\()")


def deed_of(view: View, event: Event) -> Event | None:
    """The action or reply whose answer stands for an event."""
    if event.type == RESULT:
        return view.action_of(event)
    return event if event.type in ATTRIBUTED else None


def opening_command(path: str, event_id: str) -> str:
    at = [f"--at={event_id}"] if event_id.startswith("-") else ["--at", event_id]
    return shlex.join(["hansard-tui", path, *at])


def alert_line(alert: Record) -> Line:
    spans = [
        (f"{alert['ts'] or 'no time'}  ", "dim"),
        (f"{alert['sid']}  ", "strong"),
        (f"[{alert['rule']}]  ", "warning"),
        (f"{alert['action']}  ", "tool"),
    ]
    if alert["headline"]:
        spans.append((f"{alert['headline']}  ", ""))
    if "chain_broken" in alert:
        spans.append((f"✗ {CHAIN_BROKEN}  ", "error"))
    return Line([*spans, (alert["open"], "dim")], flat=True)


def summary_json(alerts: list[Record]) -> Record:
    return {"summary": _summary(alerts), "count": len(alerts), "matches": alerts}


def _summary(alerts: list[Record]) -> str:
    rules = Counter(alert["rule"] for alert in alerts)
    sessions = count(len({alert["sid"] for alert in alerts}), "session")
    by_rule = ", ".join(f"{number:,} of {rule}" for rule, number in rules.most_common())
    return f"{count(len(alerts), 'alert')} in {sessions}: {by_rule}"


def chat_json(alerts: list[Record]) -> Record:
    """For Slack's incoming webhooks, and whatever takes the same."""
    shown = _of_each_rule_first(alerts)[:_SHOWN_IN_A_SUMMARY]
    parts = list(map(_chat_text, shown))
    if len(alerts) > 1:
        parts.insert(0, _inert(_summary(alerts)))
    if len(alerts) > len(shown):
        parts.append(f"and {len(alerts) - len(shown):,} more")
    matches = [{"key": alert["key"], "ts": alert["ts"]} | _inert_fields(alert) for alert in alerts]
    quiet = {"mrkdwn": False, "link_names": False, "unfurl_links": False, "unfurl_media": False}
    return {"text": "\n\n".join(parts), **quiet, "matches": matches}


def _inert_fields(alert: Record) -> dict[str, str]:
    return {name: _inert(alert[name]) for name in ("sid", "id", "rule")}


def _of_each_rule_first(alerts: list[Record]) -> list[Record]:
    """So that a noisy rule cannot bury a rare one."""
    firsts = {alert["rule"]: alert for alert in reversed(alerts)}
    return sorted(alerts, key=lambda alert: firsts[alert["rule"]] is not alert)


def _chat_text(alert: Record) -> str:
    rows = [f"Alert in {alert['sid']}: {alert['rule']}", alert["action"], alert["headline"]]
    if "chain_broken" in alert:
        rows.append(f"Warning, {CHAIN_BROKEN}.")
    # Empty quotes part a word for a chat, and mean nothing to a shell.
    return "\n".join([*map(_inert, filter(None, rows)), _inert(alert["open"], "''")])


def _inert(text: str, wedge: str = " ") -> str:
    """On one row, with nothing that a chat would turn into a mention or a link."""
    parted = _JOINTS.sub(wedge, safe_line(preview(text, _LONGEST_IN_CHAT)))
    return html.escape(parted, quote=False)
