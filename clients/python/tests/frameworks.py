"""The same scripted agent in each framework. A prompt that is a JSON list names the calls to make."""

import asyncio
import json
import uuid

import agents
import pydantic_ai
from agents.models.interface import Model
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from openai.types import responses
from pydantic_ai import messages as parts
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from unstitch.langchain import UnstitchMiddleware
from unstitch.openai_agents import UnstitchRunner
from unstitch.pydantic_ai import UnstitchCapability

agents.set_tracing_disabled(True)


class Framework:
    """Has build(shop), which keeps the store as a restart would; say(text, stream); stored(); and summarise(shop)."""

    prompt = ""

    def think(self, prompt, last):
        """Return the calls that the model asks for, each with an id."""
        self.prompt = str(prompt)
        calls = json.loads(last) if isinstance(last, str) and last.startswith("[[") else []
        return [(uuid.uuid4().hex, name, args) for name, args in calls]


class LangChain(Framework):
    config = {"configurable": {"thread_id": "c_42"}}

    def __init__(self):
        self.saver = InMemorySaver()

    def model(self):
        framework = self

        class Scripted(BaseChatModel):
            _llm_type = property(lambda _: "scripted")

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                asked = framework.think(messages, messages[-1].content)
                calls = [{"id": i, "name": name, "args": args} for i, name, args in asked]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])

        return Scripted()

    def build(self, shop, *middleware):
        middleware = [UnstitchMiddleware(shop.undo), *middleware]
        self.agent = create_agent(self.model(), shop.tools, checkpointer=self.saver, middleware=middleware)

    def say(self, text, stream=False):
        async def streamed():
            async for _ in self.agent.astream({"messages": [text]}, self.config, stream_mode="messages"):
                pass

        asyncio.run(streamed()) if stream else self.agent.invoke({"messages": [text]}, self.config)

    def stored(self):
        return str(self.agent.get_state(self.config).values)

    def summarise(self, shop):
        self.build(shop, SummarizationMiddleware(self.model(), trigger=("messages", 4), keep=("messages", 1)))


class OpenAIAgents(Framework, Model):
    def __init__(self):
        self.session = agents.SQLiteSession("c_42")

    def output(self, instructions, items):
        calls = [
            responses.ResponseFunctionToolCall(type="function_call", call_id=i, name=name, arguments=json.dumps(args))
            for i, name, args in self.think((instructions, items), items[-1].get("content"))
        ]
        text = responses.ResponseOutputText(type="output_text", text="ok", annotations=[])
        reply = {"id": "msg_" + uuid.uuid4().hex, "type": "message", "role": "assistant", "status": "completed"}
        return calls or [responses.ResponseOutputMessage(content=[text], **reply)]

    async def get_response(self, system_instructions, input, *_, **__):
        return agents.ModelResponse(self.output(system_instructions, input), agents.Usage(), None)

    async def stream_response(self, system_instructions, input, *_, **__):
        response = responses.Response.model_construct(id="r", output=self.output(system_instructions, input))
        yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)

    def build(self, shop):
        self.runner = UnstitchRunner(shop.undo)
        self.agent = agents.Agent("shop", model=self, tools=[agents.function_tool(tool) for tool in shop.tools])

    def say(self, text, stream=False):
        async def streamed():
            async for _ in (await self.runner.run_streamed(self.agent, text, session=self.session)).stream_events():
                pass

        asyncio.run(streamed()) if stream else self.runner.run_sync(self.agent, text, session=self.session)

    def stored(self):
        return str(asyncio.run(self.session.get_items()))

    def summarise(self, shop):
        """Leave the session as the provider's compaction does: the user's messages, and one opaque item."""
        prompts = [item for item in asyncio.run(self.session.get_items()) if item.get("role") == "user"]
        asyncio.run(self.session.clear_session())
        asyncio.run(self.session.add_items([*prompts, {"type": "compaction", "encrypted_content": "…"}]))


class PydanticAI(Framework):
    history = ()

    def answer(self, messages, _):
        calls = self.think(messages, messages[-1].parts[-1].content)
        return parts.ModelResponse(
            [parts.ToolCallPart(name, args, i) for i, name, args in calls] or [parts.TextPart("ok")]
        )

    async def answer_in_parts(self, messages, _):
        calls = self.think(messages, messages[-1].parts[-1].content)
        yield {n: DeltaToolCall(name, json.dumps(args)) for n, (_, name, args) in enumerate(calls)} or "ok"

    def build(self, shop):
        model = FunctionModel(self.answer, stream_function=self.answer_in_parts)
        self.agent = pydantic_ai.Agent(model, tools=shop.tools, capabilities=[UnstitchCapability(shop.undo)])

    def say(self, text, stream=False):
        options = {"conversation_id": "c_42", "message_history": self.history}

        async def run():
            if not stream:
                return (await self.agent.run(text, **options)).all_messages()
            async with self.agent.run_stream(text, **options) as result:
                await result.get_output()
                return result.all_messages()

        self.history = asyncio.run(run())

    def stored(self):
        return str(self.history)

    def summarise(self, shop):
        self.history = [parts.ModelRequest([parts.UserPromptPart("So far: …")]), *self.history[-2:]]
