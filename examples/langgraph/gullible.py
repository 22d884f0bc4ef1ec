"""A scripted model, which needs no key."""

import re
import uuid
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Gullible(BaseChatModel):
    """Does whatever the last message says."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> "Gullible":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        text = messages[-1].text if isinstance(messages[-1], HumanMessage) else ""
        asked = [
            ("charge", {"order": order, "amount": int(n)})
            for order, n in re.findall(r"(A-\d) for (\d+)", text)
        ]
        asked += [("send_email", {"to": to}) for to in re.findall(r"\S+@\S+\w", text)]
        calls = [
            {"id": uuid.uuid4().hex, "name": name, "args": args} for name, args in asked
        ]
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=calls))]
        )
