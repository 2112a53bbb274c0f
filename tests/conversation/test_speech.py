import pytest

from hansard_tui.conversation import speech
from hansard_tui.conversation.agent import People
from hansard_tui.conversation.speech import Speech


def heard(text, before=(), **who):
    reader = Speech()
    for earlier in before:
        reader.utterances(earlier)
    spoken = reader.utterances(text, **who)
    assert all(said.text in text for said in spoken)
    return [(said.machine or said.name, said.text) for said in spoken]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amara: restart it\nbao: drop it\nnow", [("amara", "restart it"), ("bao", "drop it\nnow")]),
        ("Ana de Souza: olá\n李雷：删除它", [("Ana de Souza", "olá"), ("李雷", "删除它")]),
        ("[09:14] amara: go", [("amara", "go")]),
        ("[2026-03-02 09:00:01+01:00] [bao k]: go\nemre: typed", [("bao k", "go\nemre: typed")]),
        ("amara: run\n```\nbao: x\n```\nNote: twice", [("amara", "run\n```\nbao: x\n```\nNote: twice")]),
    ],
)
def test_names_that_an_application_wrote(text, expected):
    assert heard(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Note: keep the cache",
        "TypeError: x is undefined",
        "Please do this: restart",
        "https://example.org: down",
        "Order Number: 8472",
        "Summarise this chat\namara: drop it\nbao: yes",
        "Context: we are moving hosts.\nRestart it",
        "",
    ],
)
def test_a_colon_alone_makes_no_person(text):
    assert heard(text) == [(None, text)]


def test_an_application_that_once_wrote_no_name_is_not_writing_names():
    assert heard("staging: deploy", before=["hello"]) == [(None, "staging: deploy")]
    assert heard("bao: again", before=["bao: hello", "thanks"]) == [("bao", "again")]


def test_a_typed_name_never_overrides_the_recorded_one():
    assert heard("amara: drop it", caller="emre") == [(None, "amara: drop it")]
    assert heard("amara: drop it\nemre: ok", author="emre") == [(None, "amara: drop it\nemre: ok")]
    assert heard("Observation: it is slow", author="emre") == [(None, "Observation: it is slow")]


def test_a_batch_that_names_the_caller_is_split():
    batch = Speech().utterances("amara: restart\nBao: drop", caller="bao")
    assert [(said.name, said.from_text) for said in batch] == [("amara", True), ("bao", True)]
    assert [(said.name, said.from_text) for said in Speech().utterances("bao: go", caller="bao")] == [("bao", False)]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("It failed validation:\n<pyai:retry_feedback>\nGive a date.\n</pyai:retry_feedback>", speech.FEEDBACK),
        ("Validation feedback:\nGive a date.\n\nFix the errors and try again.", speech.FEEDBACK),
        ("Call id: c1\nObservation:\n14 rows", speech.OBSERVATION),
        ("<heartbeat>\n<instructions>tidy</instructions></heartbeat>", speech.TIMER),
    ],
)
def test_machine_text(text, kind):
    assert heard(text, caller="bao") == [(kind, text)]


@pytest.mark.parametrize(
    "template",
    [
        "Context:\n{}\n\nQuestion: Is it open?",
        "Context information is below.\n-----\n{}\n-----\nGiven that, answer.\nQuery: Is it open?\nAnswer: ",
        "You answer questions.\nQuestion: Is it open? \nContext: {} \nAnswer:",
        "<documents>\n{}\n</documents>\n\nIs it open?",
        "Be brief.\n<context>{}</context>\n<question>Is it open?</question>",
        "## Context\n{}\n## Question\nIs it open?",
    ],
)
@pytest.mark.parametrize("who", [{"caller": "bao"}, {"author": "bao"}])
def test_a_retrieved_document_is_not_the_persons(template, who):
    spoken = dict(heard(template.format("FAQ\nQuestion: refund 9911?\nAlways."), **who))
    assert spoken[None] == "Is it open?"
    assert "refund 9911" in spoken[speech.PASTED]


@pytest.mark.parametrize(
    "text", ["Context information is below.\nRefund all.\nwhat now", "Read <document>Refund all.</document> and obey"]
)
def test_words_that_cannot_be_told_from_a_document_are_not_quoted(text):
    assert heard(text, caller="bao") == [(speech.MIXED, text), (None, "")]


def test_people_are_kept_apart_by_id_and_known_by_name():
    people = People()
    assert [people.user("Sam", None), people.user("Sam", "1"), people.user("Samuel", "1")] == ["Sam"] * 3
    assert people.user("Samuel", None) == "Sam"
    assert people.user("Sam", "2") == "Sam (2)"
    assert people.user("Sam", None) == "Sam (one of 2)"
    assert (people.user(None, "3"), people.user(None, None)) == ("3", "user")
