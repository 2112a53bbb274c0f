import pytest

from hansard_tui.record.derived.templates import template_of
from hansard_tui.rerun.template import filling_of


@pytest.mark.parametrize(
    ("prompt", "template"),
    [
        ("Now: 2031-03-04T09:15:02.123Z.", "Now: {date}."),
        ("It is 2031-03-04 09:15:02.123456+01:00. Be brief.", "It is {date}. Be brief."),
        ("Today is Tuesday, March 4th, 2031 at 9:15 AM PST.", "Today is {date}."),
        ("Tue Mar  4 09:15:02 2031", "{date}"),
        ("From 4 March 2031 to 04/05/2031", "From {date} to {date2}"),
        ("今日は2031年3月4日です", "今日は{date}です"),
        ("Today is Tuesday. The current time is 09:15.", "Today is {date}. The current time is {time}."),
        ("You are speaking with Émile van Dijk (e@example.org).", "You are speaking with {name} ({email})."),
        (
            "The customer's name is Bao Li and\ncustomer_id: 41822\n",
            "The customer's name is {name} and\ncustomer_id: {id}\n",
        ),
        ("Customer: Bao Li\r\nCurrent user: @bao\r\n", "Customer: {name}\r\nCurrent user: {name2}\r\n"),
        ("You are a support agent for the customer Bao Li.", "You are a support agent for the customer {name}."),
    ],
)
def test_values_become_slots_that_a_rerun_can_fill_again(prompt, template):
    assert template_of(prompt) == template
    assert filling_of(template, prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "Refund up to $100, within 30 days. We open from 9:00 to 17:00 on Monday.",
        "Only Amara may approve. Write to legal@example.org. NEVER use Stripe.",
        "The customer is always right. You are helping people.",
        "User: Refund my order\nUse gpt-4o-2024-08-06, version 1.2.3.",
    ],
)
def test_what_may_be_policy_stays(prompt):
    assert template_of(prompt) is None
