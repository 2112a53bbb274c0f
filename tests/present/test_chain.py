from hansard_tui.attribution.answers import answer_of
from hansard_tui.present.chain import chain_lines
from hansard_tui.present.lines import plain
from tests.logs import Story


def test_a_message_that_cannot_be_ruled_out_lists_what_it_may_have_caused():
    story = Story()
    story.message("m_1", "amara", "Could someone look at the printer")
    story.message("m_2", "bao", "Is the office open late", t=story.now + 20)
    story.turn("t_1", None, t=story.now + 3)
    story.output("e_1", text="Let me see.")
    view = story.session().view()
    [rival] = answer_of(view, view.get("e_1")).rivals
    told = [plain(line.spans) for line in chain_lines(view, rival)]
    assert "May have asked for" in told and "reply: Let me see." in told
