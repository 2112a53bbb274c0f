"""LangGraph. People are named on their messages. Given a provider and a root, it records itself."""

import sys

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def refund(order: int) -> str:
    """Refunds an order."""
    if order == 1002:
        raise ValueError("the card has expired")
    return "refunded"


def cancel(subscription: int) -> str:
    """Cancels a subscription."""
    return "cancelled"


Chat = ChatAnthropic if "anthropic" in sys.argv else ChatOpenAI
model = Chat(model="shop-1", streaming=True).bind_tools([refund, cancel])
if sys.argv[1:]:
    import hansard_tui

    hansard_tui.capture(model, path=sys.argv[2])

graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([refund, cancel], handle_tool_errors=True))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")
agent, thread = graph.compile(checkpointer=InMemorySaver()), {"configurable": {"thread_id": "shop"}}
agent.invoke({"messages": [HumanMessage("Refund orders 1001 and 1002, please.", name="amara")]}, thread)
batch = [
    HumanMessage("Thanks, that is all from me.", name="amara"),
    HumanMessage("Cancel subscription 7731.", name="bao"),
]
print(agent.invoke({"messages": batch}, thread)["messages"][-1].content)
