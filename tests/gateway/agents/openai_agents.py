"""OpenAI's Agents SDK, on Responses, with a handoff. People are named in the text."""

from datetime import datetime

from agents import Agent, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)


@function_tool
def refund(order: int) -> str:
    if order == 1002:
        raise ValueError("the card has expired")
    return "refunded"


@function_tool
def cancel(subscription: int) -> str:
    return "cancelled"


billing = Agent(name="billing", instructions="You handle subscriptions.", tools=[cancel], model="shop-1")
desk = Agent(
    name="desk",
    instructions=lambda context, agent: f"You help a shop's staff. It is {datetime.now()}.",
    tools=[refund],
    handoffs=[billing],
    model="shop-1",
)
first = Runner.run_sync(desk, "amara: Refund orders 1001 and 1002, please.")
batch = {"role": "user", "content": "amara: Thanks, that is all from me.\nbao: Cancel subscription 7731."}
print(Runner.run_sync(desk, [*first.to_input_list(), batch]).final_output)
