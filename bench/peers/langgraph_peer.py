"""A LangGraph agent on the SQLite checkpointer.

Usage: langgraph_peer.py FILE SNAPSHOT_FREQUENCY, where 0 is the default form of
the message list and any other number makes it a DeltaChannel.
"""

import operator
import sqlite3
import sys
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import _messages_delta_reducer, add_messages
from protocol import script, serve

FILE, FREQUENCY = sys.argv[1], int(sys.argv[2])
CHANNEL = (
    DeltaChannel(_messages_delta_reducer, snapshot_frequency=FREQUENCY)
    if FREQUENCY
    else add_messages
)
THREAD = {"configurable": {"thread_id": "bench"}}


class State(TypedDict):
    messages: Annotated[list[AnyMessage], CHANNEL]
    values: Annotated[dict[str, str], operator.or_]


def exchange(message: str) -> list[AnyMessage]:
    """Return the four messages of a turn."""
    key, value, reply = script(message)
    call = {"name": "update_state", "args": {"key": key, "value": value}, "id": "call_1"}
    return [
        HumanMessage(message, id=str(uuid4())),
        AIMessage("", tool_calls=[call], id=str(uuid4())),
        ToolMessage(f'{{"updated":"{key}"}}', tool_call_id="call_1", id=str(uuid4())),
        AIMessage(reply, id=str(uuid4())),
    ]


def model(state: State) -> dict[str, Any]:
    messages = state["messages"]
    if isinstance(messages[-1], HumanMessage):
        return {"messages": [exchange(messages[-1].content)[1]]}
    return {"messages": [exchange(messages[-3].content)[3]]}


def tool(state: State) -> dict[str, Any]:
    asked, call = state["messages"][-2:]
    args = call.tool_calls[0]["args"]
    return {"messages": [exchange(asked.content)[2]], "values": {args["key"]: args["value"]}}


def route(state: State) -> str:
    return "tool" if state["messages"][-1].tool_calls else END


builder = StateGraph(State)
builder.add_node("model", model)
builder.add_node("tool", tool)
builder.add_edge(START, "model")
builder.add_conditional_edges("model", route, ["tool", END])
builder.add_edge("tool", "model")
connection = sqlite3.connect(FILE, check_same_thread=False)
connection.execute("PRAGMA synchronous=FULL")
saver = SqliteSaver(connection)
saver.setup()
graph = builder.compile(checkpointer=saver)
turns = 0


def turn(message: str) -> None:
    global turns
    turns += 1
    key, value, reply = script(message)
    state = graph.invoke({"messages": [HumanMessage(message, id=str(uuid4()))]}, THREAD)
    messages = state["messages"]
    if len(messages) != 4 * turns or messages[-1].content != reply or state["values"][key] != value:
        raise RuntimeError(f"turn {turns} left {len(messages)} messages and {state['values']}")


def seed(*messages: str) -> None:
    """Add many turns as one checkpoint."""
    global turns
    turns += len(messages)
    update = {
        "messages": [m for message in messages for m in exchange(message)],
        "values": dict(script(message)[:2] for message in messages),
    }
    graph.update_state(THREAD, update, as_node="model")


serve(turn=turn, seed=seed)
