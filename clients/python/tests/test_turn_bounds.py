"""Where a turn begins and ends in each framework's history, which is seldom one prompt and one reply."""

import asyncio
import json
import re

import pydantic_ai
import pytest
from conftest import cli
from frameworks import LangChain, OpenAIAgents, PydanticAI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.types import Command
from pydantic import BaseModel
from pydantic_ai.models.function import FunctionModel

from unstitch import Unstitch, UnstitchError
from unstitch.langchain import UnstitchMiddleware, live_messages
from unstitch.openai_items import find_turns, mark_for
from unstitch.pydantic_ai import UnstitchCapability

CHARGE = json.dumps([["charge", {"order": "M_order", "amount": 1}]])
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def built(kind, shop, *middleware):
    agent = kind()
    agent.build(shop, *middleware)
    return agent


def after_revert(agent, shop, target, *flags):
    """Return the marked words that the model is given in the next turn."""
    cli("revert", shop.thread, target, "--yes", *flags)
    agent.say("M_next")
    return re.findall(r"\bM_(\w+)", agent.prompt)


def count_runs(shop):
    return len(json.loads(cli("runs", shop.thread, "--json"))["runs"])


def fail_once(agent, say):
    think, agent.think = agent.think, lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        say()
    agent.think = think


@pytest.mark.parametrize("target, left", [("run:1", ["rules", "note", "file", "2"]), ("run:2", ["rules", "1"])])
def test_a_graph_s_turn_has_all_of_its_inputs(shop, target, left):
    agent = built(LangChain, shop)
    for messages in ([SystemMessage("M_rules"), "M_1"], [SystemMessage("M_note"), "M_file", "M_2"]):
        agent.agent.invoke({"messages": messages}, agent.config)
    assert after_revert(agent, shop, target) == [*left, "next"]


@pytest.mark.parametrize("kind", [LangChain, OpenAIAgents])
@pytest.mark.parametrize("target, left", [("run:2", "again"), ("run:3", "failed")])
def test_a_prompt_that_got_no_reply_is_a_turn_of_its_own(shop, kind, target, left):
    agent = built(kind, shop)
    agent.say("M_1")
    fail_once(agent, lambda: agent.say("M_failed"))
    agent.say("M_again")
    assert after_revert(agent, shop, target) == ["1", left, "next"]


def test_a_message_that_a_tool_adds_is_in_its_turn(shop):
    def look(runtime: ToolRuntime):
        """Look."""
        return Command(
            update={"messages": [ToolMessage("", tool_call_id=runtime.tool_call_id), HumanMessage("M_seen")]}
        )

    shop.tools = [look]
    agent = built(LangChain, shop)
    agent.say('[["look", {}]]')
    assert count_runs(shop) == 1
    assert after_revert(agent, shop, "run:1") == ["next"]


def test_trimming_leaves_no_rest_of_an_undone_turn(shop):
    @before_model
    def trim(state, runtime):
        return {"messages": [RemoveMessage(id=message.id) for message in state["messages"][:-4]]}

    agent = built(LangChain, shop, trim)
    agent.say(CHARGE)
    assert after_revert(agent, shop, "run:1") == ["next"]


def test_an_agent_within_a_tool_is_in_its_caller_s_turn(shop):
    inner = create_agent(LangChain().model(), shop.tools, middleware=[UnstitchMiddleware(shop.undo)])

    def delegate():
        """Delegate."""
        return inner.invoke({"messages": [CHARGE]})["messages"][-1].text

    shop.tools = [delegate]
    agent = built(LangChain, shop)
    agent.say('[["delegate", {}]]')
    assert (count_runs(shop), shop.paid) == (1, {"M_order": 1})
    after_revert(agent, shop, "run:1", "--compensate")
    assert shop.paid == {}


def test_another_replica_resumes_the_open_turn(shop):
    ask = HumanInTheLoopMiddleware({"charge": True})
    agent = built(LangChain, shop, ask)
    agent.say(CHARGE)
    agent.build(shop, ask)
    agent.agent.invoke(APPROVE, agent.config)
    assert (count_runs(shop), shop.paid) == (1, {"M_order": 1})


def test_an_undone_turn_cannot_be_resumed(shop):
    agent = built(LangChain, shop, HumanInTheLoopMiddleware({"charge": True}))
    agent.say(CHARGE)
    cli("revert", shop.thread, "run:1", "--yes", "--interrupt")
    with pytest.raises(UnstitchError, match="taken back"):
        agent.agent.invoke(APPROVE, agent.config)
    assert shop.paid == {}


def test_a_run_of_the_sdk_has_all_of_its_inputs(shop):
    agent = built(OpenAIAgents, shop)
    agent.say("M_1")
    agent.say([{"role": "user", "content": text} for text in ("M_file", "M_2")])
    agent.say("M_3")
    assert after_revert(agent, shop, "run:2") == ["1", "3", "next"]


@pytest.mark.parametrize("target, left", [("run:1", ["1", "yes"]), ("run:2", ["yes"]), ("run:3", ["1"])])
def test_like_prompts_are_told_apart_in_a_trimmed_session(shop, target, left):
    agent = built(OpenAIAgents, shop)
    for text in ("M_yes", "M_1", "M_yes"):
        agent.say(text)
    later = asyncio.run(agent.session.get_items())[2:]
    asyncio.run(agent.session.clear_session())
    asyncio.run(agent.session.add_items(later))
    assert after_revert(agent, shop, target) == [*left, "next"]


def test_a_prompt_that_replaces_an_undone_one_is_live(shop):
    agent = built(OpenAIAgents, shop)
    agent.say("M_1")
    agent.say("M_2")
    cli("revert", shop.thread, "run:2", "--yes")
    for _ in range(2):
        asyncio.run(agent.session.pop_item())
    agent.say("M_2")
    agent.say("M_3")
    assert re.findall(r"\bM_(\w+)", agent.prompt) == ["1", "2", "3"]


@pytest.mark.parametrize("target, left", [("run:1", "2233"), ("run:2", "1133"), ("run:3", "1122")])
def test_structured_output_keeps_each_prompt_with_its_run(shop, target, left):
    class Echo(BaseModel):
        text: str

    agent = PydanticAI()

    def echo(messages, info):
        agent.prompt = str(messages)
        call = pydantic_ai.ToolCallPart(info.output_tools[0].name, {"text": messages[-1].parts[-1].content})
        return pydantic_ai.ModelResponse([call])

    agent.agent = pydantic_ai.Agent(FunctionModel(echo), output_type=Echo, capabilities=[UnstitchCapability(shop.undo)])
    for n in "123":
        agent.say("M_" + n)
    assert after_revert(agent, shop, target) == [*left, "next"]


def test_a_failed_run_whose_prompt_was_kept_is_taken_out(shop):
    agent = built(PydanticAI, shop)
    agent.say("M_1")
    with pydantic_ai.capture_run_messages() as kept:
        fail_once(agent, lambda: agent.agent.run_sync("M_2", conversation_id="c_42", message_history=agent.history))
    agent.history = list(kept)
    agent.say("M_3")
    assert after_revert(agent, shop, "run:2") == ["1", "3", "next"]


@pytest.mark.parametrize("target", ["run:1", "run:2"])
def test_a_deferred_call_goes_with_its_prompt(shop, target):
    agent = PydanticAI()
    agent.agent = pydantic_ai.Agent(
        FunctionModel(agent.answer),
        tools=[pydantic_ai.Tool(shop.charge, requires_approval=True)],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[UnstitchCapability(shop.undo)],
    )
    asked = agent.agent.run_sync(CHARGE, conversation_id="c_42")
    approvals = pydantic_ai.DeferredToolResults(approvals={asked.output.approvals[0].tool_call_id: True})
    resumed = agent.agent.run_sync(message_history=asked.all_messages(), deferred_tool_results=approvals)
    agent.history = resumed.all_messages()
    assert shop.paid == {"M_order": 1}
    assert after_revert(agent, shop, target, "--compensate") == ["next"]
    assert shop.paid == {}


def turn_with(undone, around, mark):
    turn = Unstitch("unused").turn("c", "", mark=mark)
    turn.undone, turn.around = frozenset(undone), around
    return turn


@pytest.mark.parametrize(
    "start, around, left",
    [(0, ["h1", ""], "h2 a2 t2 h3"), (4, ["h1", "h2"], "a2 t2 h3"), (1, ["h1", "h2"], "h2 a2 t2 h3")],
)
def test_turns_that_end_in_a_tool_s_result_are_told_apart(start, around, left):
    history = []
    for n in "12":
        call = AIMessage("", id="a" + n, tool_calls=[{"id": n, "name": "answer", "args": {}}])
        history += [HumanMessage("", id="h" + n), call, ToolMessage("", id="t" + n, tool_call_id=n)]
    live = live_messages(turn_with(["h1"], around, "h3"), [*history[start:], HumanMessage("", id="h3")])
    assert " ".join(message.id for message in live) == left


def test_an_item_is_found_by_its_successor_once_the_history_before_it_is_rewritten():
    history, marks = [], []
    for text in ("charge A", "yes", "charge B", "yes"):
        marks.append(mark_for(history, [{"role": "user", "content": text}]))
        history += [{"role": "user", "content": text}, {"role": "assistant", "content": f"reply {len(marks)}"}]
    summary = [{"role": "user", "content": "Summarise"}, {"role": "assistant", "content": "So far"}]
    assert find_turns([*summary, *history[2:]], marks[:3])[marks[1]] == range(2, 4)
    assert marks[1] not in find_turns(history[6:], marks[:3])
