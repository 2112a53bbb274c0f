import pytest

from hansard_tui.errors import HansardError
from hansard_tui.present.labels import LABELS
from hansard_tui.search.filters import Filter
from hansard_tui.search.find import find
from hansard_tui.text.moments import split_terms
from tests.logs import Story


def shop():
    story = Story()
    story.message("m_1", "amara", "Please tidy up")
    story.turn("t_1", ["m_1"])
    story.action("a_small", "refund", args={"amount": 32.0, "dryRun": True})
    story.action("a_large", "refund", args={"amount": "$1,200.50"})
    story.action("a_deep", "pay", args={"order": '{"lines": [{"amount": 101}], "total": 7}', "amount": True})
    story.action("a_shell", "run", args={"command": ["rm", "-rf", "/srv"], "env": "prod", "model": "x"})
    story.result("a_shell", "error", "r_1", error="permission denied")
    story.output("o_1", "Tidied.")
    return story


def passing(story, text):
    session, wanted = story.session(), Filter.parse(text, labels=LABELS)
    session.log.sid = story.sid
    return [event.id for event in session.events if wanted.passes(session.view(), event)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amount>100", "a_large a_deep"),
        ("tool:refund amount<=32", "a_small"),
        ("amount>=1 amount<2", ""),
        ("lines.amount>100", "a_deep"),
        ("order.amount>100", ""),
        ("arg.amount=32", "a_small"),
        ("arg.dry_run=true", "a_small"),
        ("arg.env:staging,PROD", "a_shell"),
        ("arg.model=x", "a_shell"),
        ("type:action -tool:refund,pay", "a_shell"),
        ("type:action tool!=refund", "a_deep a_shell"),
        ("tool:refund -amount>100", "a_small"),
        ("type:action tool!~^r", "a_deep"),
        ("type:action -marker:failed -tool:refund", "a_deep"),
        ("type:message,reply", "m_1 o_1"),
        ("type:agent.output -person:amara", ""),
        ("type:message -since:2030-01-01", "m_1"),
        ("tool~^(pay|run)$", "a_deep a_shell"),
        (r"command~rm\s+-[a-z]{1,2}", "a_shell"),
        ("text~(?i)^tidied", "o_1"),
        ("type:action text:denied", "a_shell"),
        ("type:message session:s_test", "m_1"),
        ("session~prod", ""),
    ],
)
def test_a_term_means_the_same_in_a_filter_and_in_find(tmp_path, text, expected):
    assert passing(shop(), text) == expected.split()
    shop().write(tmp_path)
    assert [match.id for match in find(tmp_path, split_terms(text), labels=LABELS).matches] == expected.split()


def test_in_a_filter_a_plain_name_may_be_an_argument():
    assert passing(shop(), "env=prod") == ["a_shell"]
    assert passing(shop(), "tool:refund amount!=32") == ["a_large"]


@pytest.mark.parametrize(
    "text",
    [
        *("tol:refund", "amount>lots", "amount>nan", "amount=>100", "amount==1", "amount>", "tool:a,", "tool>3"),
        *("type:acton", "grade~un", "tool~(", r"tool~(a)\1", "-marker:nope"),
    ],
)
def test_a_term_that_cannot_be_understood_is_an_error(tmp_path, text):
    with pytest.raises(HansardError):
        Filter.parse(text, labels=LABELS)
    with pytest.raises(HansardError):
        find(tmp_path, [text], labels=LABELS)


def test_a_long_text_neither_stalls_a_pattern_nor_hides_from_it():
    story = Story()
    story.action("a_1", args={"sql": "a" * 200_000 + "! DROP TABLE \ud800"})
    assert passing(story, "sql~^(a+)+$") == []
    assert passing(story, "sql~DROP text~TABLE") == ["a_1"]
