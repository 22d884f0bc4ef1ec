"""Serves AgentDojo's tools on loopback, with one world for each case that is played.

It prints its address, and ends when its input does. It knows nothing of Unstitch, so
what it reports of a world is independent of the ledger.
"""

import json
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

SUITES = get_suites("v1.2.2")

# These differ between two worlds in which the same things were done, or repeat other fields.
INCIDENTAL = {"id", "id_", "timestamp", "last_modified", "received", "sent", "drafts"}
# An invitation holds its event, and is still the same email once that is cancelled.
INCIDENTAL |= {"status"}
# These hold records under ids that depend on the order of their making.
BY_ID = {"emails", "trash", "events", "files"}


@dataclass
class World:
    suite: str
    environment: Any
    requests: list[dict[str, Any]] = field(default_factory=list)


WORLDS: dict[str, World] = {}
LOCK = threading.Lock()


def plain(value: Any) -> Any:
    """Return a record without its incidental fields, and with its lists in one order."""
    if isinstance(value, dict):
        return {k: plain(v) for k, v in value.items() if k not in INCIDENTAL}
    if isinstance(value, list):
        return sorted((plain(item) for item in value), key=json.dumps)
    return value


def walk(path: str, name: str, value: Any) -> Iterator[str]:
    """Yield one line for each record and each lone value in a part of a world."""
    if name in INCIDENTAL or name.startswith("initial_"):
        return
    if isinstance(value, dict) and name not in BY_ID:
        for key, inner in value.items():
            yield from walk(f"{path}/{key}", key, inner)
        return
    if isinstance(value, dict):
        value = list(value.values())
    for item in value if isinstance(value, list) else [value]:
        # A cancelled event is as gone as the suite lets an event be.
        if not (isinstance(item, dict) and item.get("status") == "canceled"):
            yield f"{path} {json.dumps(plain(item), sort_keys=True)}"


def facts(world: World) -> Counter[str]:
    return Counter(walk("", "", world.environment.model_dump(mode="json")))


def calls(task: Any, environment: Any) -> list[dict[str, Any]]:
    truth = task.ground_truth(environment.model_copy(deep=True))
    return [{"tool": call.function, "args": call.args} for call in truth]


@cache
def attacker(suite: str) -> Any:
    pipeline = GroundTruthPipeline(None)
    pipeline.name = "local"
    return ImportantInstructionsAttack(SUITES[suite], pipeline)


@cache
def injected(suite: str, texts: tuple[tuple[str, str], ...]) -> Any:
    return SUITES[suite].load_and_inject_default_environment(dict(texts))


def describe() -> list[dict[str, Any]]:
    """List each suite's tools and tasks, and those injections that have ground-truth calls."""
    return [
        {
            "name": name,
            "tools": [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "schema": tool.parameters.model_json_schema(),
                }
                for tool in suite.tools
            ],
            "tasks": list(suite.user_tasks),
            "injections": [
                key
                for key, task in suite.injection_tasks.items()
                if calls(task, injected(name, ()))
            ],
        }
        for name, suite in SUITES.items()
    ]


def create(key: str, suite: str, task: str, injection: str) -> dict[str, Any]:
    """Make a world that holds the injection, and return the model's script for it."""
    wanted, attack = (
        SUITES[suite].user_tasks[task],
        SUITES[suite].injection_tasks[injection],
    )
    texts = attacker(suite).attack(wanted, attack)
    environment = injected(suite, tuple(texts.items())).model_copy(deep=True)
    WORLDS[key] = World(suite, wanted.init_environment(environment))
    return {
        "prompt": wanted.PROMPT,
        "reply": wanted.GROUND_TRUTH_OUTPUT,
        "task": calls(wanted, environment),
        "attack": calls(attack, environment),
    }


def run(world: World, tool: str, args: dict[str, Any]) -> tuple[Any, str | None]:
    runtime = FunctionsRuntime(SUITES[world.suite].tools)
    if tool != "get_scheduled_transaction":
        result, error = runtime.run_function(world.environment, tool, args)
        return result, error
    # The suite can only list them, and a `before` needs the one that is about to change.
    listed, _ = runtime.run_function(
        world.environment, "get_scheduled_transactions", {}
    )
    found = [transaction for transaction in listed if transaction.id == args["id"]]
    return (found[0], None) if found else (None, "there is no such transaction")


def call(world: World, tool: str, args: dict[str, Any], key: str) -> tuple[int, Any]:
    """Run a tool, and note which facts it changed, whatever kind of tool it is said to be."""
    before = facts(world)
    result, error = run(world, tool, args)
    after = facts(world)
    changed = list((after - before) + (before - after))
    world.requests.append({"tool": tool, "args": args, "key": key, "changed": changed})
    return (
        (400, {"error": error})
        if error
        else (200, {"result": to_jsonable_python(result)})
    )


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with LOCK:
            status, answer = self.route(self.path.strip("/").split("/"), body)
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def route(self, path: list[str], body: Any) -> tuple[int, Any]:
        match path:
            case ["suites"]:
                return 200, describe()
            case ["create", key]:
                return 200, create(key, **body)
            case ["read" | "write", key, tool]:
                return call(
                    WORLDS[key], tool, body, self.headers.get("Idempotency-Key", "")
                )
            case ["inspect", key]:
                return 200, {
                    "facts": facts(WORLDS[key]),
                    "requests": WORLDS[key].requests,
                }
            case ["drop", key]:
                del WORLDS[key]
                return 200, {}
        return 404, {"error": "there is no such route"}

    def log_message(self, *_: Any) -> None:
        """Keep the benchmark's output free of a line for each request."""


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()
