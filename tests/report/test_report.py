import json
import random
import re
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hansard_tui.errors import HansardError
from hansard_tui.present.lines import line
from hansard_tui.present.safe import safe
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.report import write_report
from hansard_tui.report.document import LabelledRows, Listing, Points, Quote, Report, Section, Table, paragraph
from hansard_tui.report.markdown import as_markdown
from hansard_tui.report.page import as_html
from hansard_tui.storage.bookmarks import Bookmarks
from tests.conftest import INCIDENT, ROUNDS
from tests.evidence.calls import chat, user
from tests.evidence.incident import copy_incident, read, rewrite, segment
from tests.logs import refund_story

MARKDOWN = MarkdownIt("gfm-like", {"html": True})
FORMATS = pytest.mark.parametrize("suffix", [".md", ".html"])
HOSTILE = [
    *["<script>alert(1)</script>", "<img src=x>", '"><b a="', "</title>", "<!--", "&lt;", "<http://a.example>"],
    *["![x](http://a.example/x.png)", "[x](y)", "[x]: y", "https://a.example", "www.1", "a@b.example", "//a.example"],
    *["```", "`", "~~~", "~~x~~", "**x**", "_x_", "# x", "> x", "- x", "1. x", "2)", "---", "===", "|", "\\", "\\|"],
    *["\n", "\n\n", "\r", "    ", " ", "\x1b[2J", "\u202e", "\u2028", "\ud800", "\0", "x", "."],
]


class Page(HTMLParser):
    """What a browser would make of a report."""

    def __init__(self, text, suffix=".html"):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(MARKDOWN.render(text) if suffix == ".md" else text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path):
    def write(path, event_id, suffix=".md", raw=False, cut=None):
        session = read(path)
        target = tmp_path / f"report{suffix}"
        write_report(session.view(raw=raw, cut=cut and session.find(cut)), session.find(event_id), target)
        return Page(target.read_text("utf-8"), suffix).text

    return write


@FORMATS
def test_the_opening_solves_the_incident(report, suffix):
    Bookmarks("s_refunds").set(read(INCIDENT).find("m_03").id, "the lost hold")
    opening, rest = report(INCIDENT, "a_06", suffix).split("What happened")
    for fact in [
        "refund with order_id=8472, amount=480",
        "Bao asked for it. The model never saw Chidi's",
        "Refund order 8472, the milk jug came broken.",
        "“Hold all refunds over $100 until I have finished today's audit.” had been dropped from the history",
        "“$50” became “$500” after “Refund up to”",
        "temperature went from 0.2 to 0.4",
        "amount=480 matches lookup_order's result",
        "only the jug is broken",
        "passes its own checks",
    ]:
        assert fact in opening
    for fact in ["Timeline", "Espresso machine", "Refund up to $500 unasked", "the lost hold", "What cannot be known"]:
        assert fact in rest
    assert re.search("sha256:[0-9a-f]{64}", rest)


def test_a_recorded_cause_is_stated_plainly(report):
    text = report(INCIDENT, "a_02")
    assert "Amara asked for it. The agent, or a correction, recorded the cause." in text
    assert "setup changed" not in text


def test_mere_context_is_never_called_a_record(report, tmp_path):
    text = report(refund_story().write(tmp_path), "e_out")
    assert "amara asked for this reply. The evidence on who asked points to no rival, but it is not a record." in text
    assert "Confidence" not in text


def test_a_report_follows_the_view(report):
    assert "Bao asked for it." in report(INCIDENT, "a_03")
    raw, early = report(INCIDENT, "a_03", raw=True), report(INCIDENT, "a_03", cut="a_04")
    assert "Amara asked for it." in raw
    assert "without corrections" in raw
    assert "Amara asked for it." in early
    assert "only what was known at" in early
    assert "8472" not in early


def test_any_event_can_be_reported_on(report):
    titles = {event.id[:4]: report(INCIDENT, event.id).partition("\n")[0] for event in read(INCIDENT).events}
    assert {titles[event_id] for event_id in ("e_23", "e_24", "a_06", "r_06")} == {"Incident report: refund"}
    assert "linked to it: 2 by its own record and 1 on strong evidence" in report(INCIDENT, "m_01")


def test_what_was_not_recorded_is_said(report, tmp_path):
    recorder = SessionRecorder(path=tmp_path, agent="a")
    action = recorder.turn().action(kind="tool", name="wipe")
    text = report(recorder.dir, action.id)
    for fact in [
        "No result is recorded",
        "Nobody asked for this, as far as the log shows",
        "Not recorded",
        "has no proper end",
    ]:
        assert fact in text


def test_tampering_is_in_the_opening(report, tmp_path):
    incident = copy_incident(tmp_path)
    rewrite(segment(incident, 4), lambda lines: [line.replace(b"$100", b"$900") for line in lines])
    opening, rest = report(incident, "a_06").split("What happened")
    assert "found 1 problem" in opening
    assert f"{segment(incident, 4).name}:3: edited" in rest


@FORMATS
@pytest.mark.parametrize("padding", [0, 25, 50, 70, 140, 220, 480, 1975])
def test_no_piece_of_a_secret_is_left_wherever_a_cut_falls(report, tmp_path, suffix, padding):
    key = "sk_live_" + "Zq9Xw7Zq9Xw7Zq9Xw7Zq9Xw7Zq9Xw7"
    text = f"{'a' * padding} {key} end"
    named = {"password": "Zq9Xw7-plain", "note": text}
    chunks = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in (key[:10], key[10:])]
    with SessionRecorder(path=tmp_path, agent="a", redact=None) as recorder:
        asked = recorder.message(user_id="ann", text=text)
        recorder.note(text)
        with recorder.turn([asked]) as turn:
            for prompt in (f"Use DB_PASSWORD=Zq9Xw7-old and {text}", f"Use DB_PASSWORD=Zq9Xw7-new or {key}0"):
                messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
                request = {"model": key, "messages": messages}
                call = turn.model_call(request=request, api="openai.chat", inputs={"row": named}, guardrails=named)
                call.response("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))
            action = turn.action(kind="tool", name=key, args=named, call=call, caused_by=[asked, key])
            action.result(status="error", error=text, output=text + " b" * 40_000)
        recorder.correct(target_id=action, field="args", value=named | {"more": text}, user_id="ann", reason=text)
    Bookmarks(recorder.sid).set(asked.id, text)
    shown = report(recorder.dir, action.id, suffix)
    assert "REDACTED" in shown
    assert not re.search("Zq|q9|Xw|w7|sk_l", shown)
    assert "was not in what the model was sent" not in shown


def holding(text):
    spans = [(text, "")]
    blocks = [paragraph(text), Points([("dim", spans)]), LabelledRows([("Label", spans)]), Quote(spans, spans)]
    blocks += [Table(["A", "B"], [[spans, spans]], 0), Listing([line(text)]), paragraph(text, f"person:{text}")]
    return Report(text, text, [Section("Title", blocks)], text)


@settings(max_examples=200 * ROUNDS)
@given(st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=5).map("".join).filter(lambda text: text.strip()))
@example("\n".join(HOSTILE))
def test_log_text_stays_text(text):
    for render, suffix, harmless in [(as_html, ".html", set()), (as_markdown, ".md", {"code", "br", "strong"})]:
        written = render(holding(text))
        page, plain = Page(written, suffix), Page(render(holding("x")), suffix)
        assert [tag for tag in page.tags if tag not in harmless] == [tag for tag in plain.tags if tag not in harmless]
        assert page.attributes == plain.attributes
        assert "".join(page.text.split()).count("".join(safe(text).split())) >= 9
        assert written.encode().decode() == safe(written)


def test_the_page_allows_nothing_but_its_own_style():
    page = as_html(holding("x"))
    style = b64encode(sha256(re.search("<style>(.*)</style>", page, re.S)[1].encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{style}';" in page
    assert not re.search(r"url\(|@import|href|src=|<script", page)


def test_a_report_on_a_huge_event_stays_small(report, tmp_path):
    with SessionRecorder(path=tmp_path, agent="a") as recorder, recorder.turn() as turn:
        messages = [{"role": "user", "content": f"{number} " + "long words " * 2000} for number in range(60)]
        turn.model_call(request={"model": "m", "messages": messages}, api="openai.chat")
        for _ in range(300):
            action = turn.action(kind="tool", name="retry")
            action.result(status="error")
        action = turn.action(kind="tool", name="retry", args={f"k{n}": "word " * 2000 for n in range(100)})
    assert len(report(recorder.dir, action.id)) < 150_000


def test_fields_of_any_type_are_reported_on(report, tmp_path):
    rng, incident = random.Random(5), copy_incident(tmp_path)
    originals = {path: path.read_bytes().splitlines() for path in sorted(incident.glob("*.jsonl"))}
    odd = [None, 7, 1e308, 10**30, True, "", "\ud800", "[/x]\x1b", [], [[1]], {}, {"a": {"b": None}}, "a_06", "e_23"]
    for _ in range(25 * ROUNDS):
        for path, lines in originals.items():
            records = list(map(json.loads, lines))
            for record in rng.choices(records, k=len(records)):
                record[rng.choice(sorted(record.keys() - {"id", "v", "sid", "w", "seq", "type"}))] = rng.choice(odd)
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        event_id = rng.choice(["a_06", "a_04", rng.choice(read(incident).events).id])
        assert "Checking the log found" in report(incident, event_id, rng.choice([".md", ".html"]))


def test_the_log_is_never_written_to(tmp_path):
    incident = copy_incident(tmp_path)
    (tmp_path / "alias").symlink_to(incident / "objects")
    (tmp_path / "soft.md").symlink_to(segment(incident))
    (tmp_path / "hard.md").hardlink_to(segment(incident))
    before = {path: path.is_file() and path.read_bytes() for path in incident.parent.rglob("*")}
    session = read(incident)
    for name in ["root/s_refunds/r.md", "root/revisions/r.html", "alias/r.md", "alias/../r.md"]:
        with pytest.raises(HansardError, match="part of the log"):
            write_report(session.view(), session.find("a_06"), tmp_path / name)
    for name in ["soft.md", "hard.md"]:
        write_report(session.view(), session.find("a_06"), tmp_path / name)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    assert {path: path.is_file() and path.read_bytes() for path in incident.parent.rglob("*")} == before


def test_secrets_in_file_names_and_named_inputs_are_removed(report, tmp_path):
    key = "sk-ant-api03-" + "aB3dE5gH7j" * 4
    with SessionRecorder(path=tmp_path / "root", agent="bot", redact=None) as recorder, recorder.turn() as turn:
        turn.model_call(request=chat(user("The password=hunter22x")), inputs={"password": "hunter22y"})
        action = turn.action(kind="tool", name="login", args={"with": "hunter22x"})
    (Path(recorder.dir) / f"{key}.jsonl").write_text("junk\n")
    text = report(Path(recorder.dir), action.id)
    assert "aB3dE5gH7j" not in text and "hunter22y" not in text
    assert "password  [REDACTED:password]" in text
    assert "is in no message" not in text  # it was, until the report scrubbed it


def test_a_message_in_another_turns_request_was_not_dropped_from_this_one(report, tmp_path):
    with SessionRecorder(path=tmp_path / "root", agent="bot") as recorder:
        hold = recorder.message(user_id="chidi", text="Hold all refunds")
        with recorder.turn(context=[hold]) as turn, recorder.turn() as other:
            turn.model_call(request=chat(user("Go")))
            other.model_call(request=chat(user("Hold all refunds")))
            turn.model_call(request=chat(user("Go")))
            action = turn.action(kind="tool", name="refund")
    text = report(Path(recorder.dir), action.id)
    assert "is not in the request that produced this" in text and "dropped from" not in text
