"""Times a LangGraph turn with one tool call, with the Python client and without it.

It needs a running host, and the client with its langchain extra.
"""

import statistics
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from unstitch import Unstitch
from unstitch.langchain import UnstitchMiddleware


class Scripted(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> "Scripted":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        call = {"id": uuid.uuid4().hex, "name": "charge", "args": {"order": "A"}}
        calls = [call] if isinstance(messages[-1], HumanMessage) else []
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))]
        )


def charge(order: str) -> str:
    """Charge for an order."""
    return "paid " + order


def timer(
    tool: Callable[..., str], middleware: Sequence[Any]
) -> Callable[[int], float]:
    agent = create_agent(
        Scripted(), [tool], checkpointer=InMemorySaver(), middleware=middleware
    )

    def turn(n: int) -> float:
        began = time.perf_counter()
        state = agent.invoke(
            {"messages": [HumanMessage("charge")]},
            {"configurable": {"thread_id": f"c{n // 10}"}},
        )
        if state["messages"][-2].content != "paid A":
            raise RuntimeError(f"the turn left {state}")
        return (time.perf_counter() - began) * 1000

    return turn


undo = Unstitch("bench")
sides = timer(charge, []), timer(undo.tool()(charge), [UnstitchMiddleware(undo)])
rounds = [[turn(n) for turn in sides] for n in range(200)]
alone, recorded = (statistics.median(times) for times in zip(*rounds, strict=True))
print(
    f"A turn takes {alone:.1f} ms by itself, and the client adds {recorded - alone:.1f} ms."
)
