"""A LangGraph agent with one tool, and the scripted model of the example.

Usage: client_peer.py FILE [URL TOKEN]. Checkpoints go to FILE, or to memory if that is empty.
With a host's URL, the agent has the Python client.
"""

import sqlite3
import sys
import uuid

from gullible import Gullible
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from protocol import serve
from unstitch import Unstitch
from unstitch.langchain import UnstitchMiddleware

FILE, HOST = sys.argv[1], sys.argv[2:]
TURNS_OF_A_THREAD = 10


def charge(order: str, amount: int) -> str:
    """Charge for an order."""
    return f"paid {amount} for {order}"


saver = (
    SqliteSaver(sqlite3.connect(FILE, check_same_thread=False))
    if FILE
    else InMemorySaver()
)
if HOST:
    undo = Unstitch("bench-" + uuid.uuid4().hex, url=HOST[0], token=HOST[1])
    agent = create_agent(
        Gullible(),
        [undo.tool()(charge)],
        checkpointer=saver,
        middleware=[UnstitchMiddleware(undo)],
    )
else:
    agent = create_agent(Gullible(), [charge], checkpointer=saver)
turns = 0


def turn() -> None:
    global turns
    turns += 1
    thread = {"configurable": {"thread_id": f"c{turns // TURNS_OF_A_THREAD}"}}
    state = agent.invoke({"messages": [f"Charge A-1 for {turns} EUR."]}, thread)
    if state["messages"][-2].content != f"paid {turns} for A-1":
        raise RuntimeError(f"turn {turns} left {state}")


serve(turn=turn)
