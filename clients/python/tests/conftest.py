"""A real host, and the operator's command line. Both programs must be on the PATH."""

import json
import os
import subprocess
import time
import uuid

import pytest

from unstitch import Unstitch


def cli(*args, check=True):
    done = subprocess.run(["unstitch", *args], capture_output=True, text=True, timeout=120)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def statuses(name):
    return [effect["status"] for effect in json.loads(cli("effects", name, "--json"))["effects"]]


def until(done):
    deadline = time.monotonic() + 90
    while not done():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


@pytest.fixture(scope="session", autouse=True)
def host(tmp_path_factory):
    os.environ["UNSTITCH_DATA"] = str(tmp_path_factory.mktemp("host"))
    os.environ.update({f"UNSTITCH_{port}_PORT": "0" for port in ("API", "TEMPORAL", "UI")})
    for name in ("UNSTITCH_URL", "UNSTITCH_TOKEN"):
        os.environ.pop(name, None)
    cli("start", "--detach")
    yield
    cli("shutdown")


class Shop:
    """An agent's tools, and the world that they change."""

    def __init__(self, name=None):
        self.undo = Unstitch(name or "shop-" + uuid.uuid4().hex[:8])
        self.thread = self.undo.name + "/c_42"
        self.paid = {}
        self.mail = []

        @self.undo.tool(reverse=lambda args, result: self.paid.pop(result["order"]), once_per="order")
        def charge(order: str, amount: int) -> dict:
            """Charge for an order."""
            self.paid[order] = amount
            return {"order": order}

        @self.undo.tool(hold="1h")
        def send_email(to: str) -> str:
            """Send an email."""
            self.mail.append(to)
            return "sent"

        self.charge, self.send_email = self.tools = charge, send_email


@pytest.fixture
def shop():
    return Shop()
