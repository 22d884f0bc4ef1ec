"""The client with no framework."""

import asyncio
import json
import random
import subprocess
import sys
import threading

import pytest
from conftest import Shop, cli, statuses, until

from unstitch import Refused, Unreachable, Unstitch, UnstitchError


def test_a_call_needs_a_turn_and_a_host(shop, monkeypatch):
    with pytest.raises(UnstitchError, match="outside a turn"):
        shop.charge("A", 1)

    def away(*_):
        raise Unreachable("away")

    with shop.undo.turn("c_42", "charge"), monkeypatch.context() as patch, pytest.raises(Unreachable):
        patch.setattr(shop.undo, "post", away)
        shop.charge("A", 1)
    assert shop.paid == {}


def test_a_crash_leaves_its_call_in_doubt_and_its_turn_is_closed(shop):
    program = f"""
import os, unstitch
undo = unstitch.Unstitch({shop.undo.name!r})
charge = undo.tool(name="charge", once_per="order")(lambda order, amount: os._exit(3))
with undo.turn("c_42", "charge"):
    charge("A", 1)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 3
    with shop.undo.turn("c_42", "again"), pytest.raises(Refused):
        shop.charge("A", 1)
    assert statuses(shop.thread) == ["in_doubt"]
    assert [run["status"] for run in json.loads(cli("runs", shop.thread, "--json"))["runs"]] == ["failed", "completed"]


def test_reverses_wait_for_a_replica_and_run_once(shop):
    with shop.undo.turn("c_42", "charge"):
        shop.charge("A", 1)
    shop.undo.close()
    assert "until the agent's program connects" in cli("undo", shop.thread, "--compensate", "--yes", check=False)

    refunds = []
    for _ in range(2):
        replica = Unstitch(shop.undo.name)
        replica.tool(name="charge", reverse=lambda args, result: refunds.append(args))(lambda order, amount: None)
        replica.start()
    until(lambda: statuses(shop.thread) == ["compensated"])
    assert refunds == [{"order": "A", "amount": 1}]


def test_a_held_call_is_made_when_it_is_released(shop):
    with shop.undo.turn("c_42", "mail"):
        assert "scheduled" in str(shop.send_email("ada"))
    assert shop.mail == []
    cli("release", shop.thread, json.loads(cli("effects", shop.thread, "--json"))["effects"][0]["id"])
    assert shop.mail == ["ada"]


def test_a_call_waits_for_approval(shop):
    wipe = shop.undo.tool(name="wipe", approval=True)(lambda: shop.mail.append("wiped"))

    def turn():
        with shop.undo.turn("c_42", "wipe"):
            wipe()

    waiting = threading.Thread(target=turn, daemon=True)
    waiting.start()
    until(lambda: "approve" in cli("status", shop.thread, check=False))
    assert shop.mail == []
    cli("approve", shop.thread, json.loads(cli("status", shop.thread, "--json"))["approval"]["id"])
    waiting.join(60)
    assert shop.mail == ["wiped"]


@pytest.mark.parametrize("seed", range(3))
def test_no_history_overwrites_a_later_change(seed):
    """Two conversations and a person write one record, and an operator reverts."""
    draw, shop, record = random.Random(seed), Shop(), {"address": "first"}

    async def put_back(args, result, before):
        record.update(before)

    @shop.undo.tool(before=lambda args: dict(record), reverse=put_back)
    async def move(address):
        record["address"] = address

    async def turn(key, address):
        async with shop.undo.turn(key, "move") as begun:
            await move(address)
            return f"{shop.undo.name}/{key}", f"run:{begun.run}"

    standing = []
    for step in range(14):
        action, now = draw.choice(["turn", "turn", "turn", "person", "revert", "revert"]), record["address"]
        if action == "person":
            record["address"] = f"person {step}"
        elif action == "turn" or not standing:
            standing.append((asyncio.run(turn(draw.choice("ab"), f"agent {step}")), now, f"agent {step}"))
        else:
            target, before, after = standing.pop(draw.choice([-1, -1, 0]))
            said = cli("revert", *target, "--compensate", "--yes", check=False)
            assert record["address"] == (before if now == after else now)
            assert ("All of it is taken back" in said) == (now in (before, after)), said
