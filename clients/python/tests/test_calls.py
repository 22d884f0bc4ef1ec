"""What the journal keeps of a call, and what a reverse or a held call is given back."""

import asyncio
import dataclasses
import decimal
import enum
import http.client
import ipaddress
import json
import threading
import types

import pytest
from conftest import Shop, cli, statuses, until
from langchain_core.runnables import RunnableConfig

from unstitch import Refused, Unstitch, UnstitchError
from unstitch.arguments import own_arguments


def writer(shop, record, read=lambda value: value):
    @shop.undo.tool(before=lambda _: read(record[0]), reverse=lambda _, __, before: record.__setitem__(0, before))
    def write(text):
        record[0] = text

    return write


@pytest.mark.parametrize("old", ["文" * 90_000, b"\x89PNG\x00", {"scan": b"\xff"}], ids=["long", "bytes", "nested"])
def test_a_record_comes_back_as_it_was(shop, old):
    record = [old]
    write = writer(shop, record)
    with shop.undo.turn("c_42", "write"):
        write("new")
    cli("undo", shop.thread, "--compensate", "--yes")
    assert record == [old]


@pytest.mark.parametrize("read, cause", [(lambda _: "x" * 300_001, "300,000"), (lambda _: object(), "as a dict")])
def test_a_call_is_not_made_if_its_record_cannot_be_kept(shop, read, cause):
    record = ["old"]
    write = writer(shop, record, read)
    with shop.undo.turn("c_42", "write"), pytest.raises(UnstitchError, match=cause):
        write("new")
    assert record == ["old"]


def test_a_large_result_keeps_its_small_fields_and_no_part_of_the_rest(shop):
    got = []

    def reverse(args, result):
        got.append(result["id"])
        got.append(f"{result['pdf']}")

    invoice = shop.undo.tool(name="invoice", reverse=reverse)(lambda: {"id": 7, "pdf": "x" * 400_000})
    with shop.undo.turn("c_42", "bill"):
        invoice()
    assert "could not be kept" in cli("undo", shop.thread, "--compensate", "--yes", check=False)
    assert got == [7]


def test_what_the_program_supplies_is_no_argument(shop):
    @dataclasses.dataclass
    class Billing:
        key: str

        @shop.undo.tool()
        def bill(self, order, config: RunnableConfig):
            raise TimeoutError

    with shop.undo.turn("c_42", "bill"):
        with pytest.raises(TimeoutError):
            Billing("SECRET").bill("A", {"token": "SECRET"})
        with pytest.raises(Refused, match="may already"):
            Billing("other").bill("A", {})
    assert "SECRET" not in cli("logs", shop.thread, "--json") + cli("effects", shop.thread, "--json")


class StatusError(Exception):
    def __init__(self, status):
        self.response = types.SimpleNamespace(status_code=status)


class Group(Exception):
    exceptions = (ValueError(), TimeoutError())


@pytest.mark.parametrize(
    "error, status",
    [
        (Group(), "in_doubt"),
        (http.client.IncompleteRead(b""), "in_doubt"),
        (StatusError(504), "in_doubt"),
        (StatusError(402), "failed"),
    ],
)
def test_an_error_that_may_have_come_after_the_effect_leaves_a_doubt(shop, error, status):
    @shop.undo.tool()
    def pay():
        raise error

    with shop.undo.turn("c_42", "pay"), pytest.raises(type(error)):
        pay()
    assert statuses(shop.thread) == [status]


def test_a_decimal_counts_towards_a_cap(shop):
    pay = shop.undo.tool(name="pay", max_total_per_day={"amount": 100})(lambda amount: amount)
    with shop.undo.turn("c_42", "pay"):
        pay(decimal.Decimal("60.50"))
        with pytest.raises(Refused, match="over 100"):
            pay(decimal.Decimal("39.51"))


def test_what_could_not_be_made_later_is_not_held(shop):
    def lines():
        yield "one"

    for function in (lambda to, /: None, lambda self, to: None, lines):
        with pytest.raises(UnstitchError):
            shop.undo.tool(hold="1h")(function)
    tone = enum.Enum("Tone", {"WARM": "warm"}, type=str)
    greet = shop.undo.tool(name="greet", hold="1h")(lambda cc=(), tone=tone.WARM: shop.mail.append(tone.value))
    with shop.undo.turn("c_42", "greet"):
        with pytest.raises(UnstitchError, match="argument cc"):
            greet([tone.WARM])
        greet()
    release(shop)
    assert shop.mail == ["warm"]


def release(shop):
    cli("release", shop.thread, json.loads(cli("effects", shop.thread, "--json"))["effects"][0]["id"], check=False)


def test_a_held_call_does_not_get_round_another_tool_s_rules(shop):
    checkout = shop.undo.tool(name="checkout", hold="1h")(lambda: shop.charge("A", 1))
    with shop.undo.turn("c_42", "buy"):
        checkout()
    release(shop)
    assert (shop.paid, statuses(shop.thread)) == ({}, ["failed"])


def test_each_replica_keeps_its_own_rules(shop):
    shop.undo.start()
    older = Unstitch(shop.undo.name)
    older.tool(name="charge")(lambda order, amount: None)
    older.start()
    older.close()
    with shop.undo.turn("c_42", "buy"):
        shop.charge("A", 1)
        with pytest.raises(Refused, match="once_per"):
            shop.charge("A", 2)
    cli("undo", shop.thread, "--compensate", "--yes")
    assert shop.paid == {}


def test_a_call_that_is_cancelled_before_it_runs_leaves_no_doubt(shop, monkeypatch):
    asked, cancelled, post = threading.Event(), threading.Event(), shop.undo.post

    def slow(path, body):
        if path.endswith("/calls"):
            asked.set()
            cancelled.wait()
        return post(path, body)

    @shop.undo.tool()
    async def ship():
        shop.mail.append("shipped")

    async def turn():
        async with shop.undo.turn("c_42", "ship"):
            call = asyncio.create_task(ship())
            await asyncio.to_thread(asked.wait)
            call.cancel()
            await asyncio.wait([call])
            cancelled.set()
            await asyncio.to_thread(until, lambda: statuses(shop.thread) == ["failed"])
            await ship()

    monkeypatch.setattr(shop.undo, "post", slow)
    asyncio.run(turn())
    assert shop.mail == ["shipped"]


def test_a_fork_and_a_deletion_leave_the_program_able_to_go_on(shop):
    for mark in "abc":
        with shop.undo.turn("c_42", mark, mark=mark):
            pass
    cli("revert", shop.thread, "run:2", "--yes")
    with shop.undo.turn("c_42", "d", mark="d"):
        pass
    began = json.loads(cli("runs", shop.thread, "--json"))["runs"][-1]["timestamp"]
    cli("fork", shop.undo.name, began, shop.undo.name + "-fork")
    with Shop(shop.undo.name + "-fork").undo.turn("c_42", "e") as turn:
        assert turn.undone == {"b", "d"}

    cli("delete", shop.undo.name, "--yes")
    with shop.undo.turn("c_42", "again") as turn:
        assert turn.run == 1


def test_the_model_s_arguments_are_kept_and_no_others():
    class Store:
        keys = __getitem__ = lambda *_: pytest.fail("it was read out")

    def book(flight, cls, at, store, **more):
        pass

    context = type("RunContextWrapper", (), {})()
    args = ("F1", "first", ipaddress.ip_address("::1"), Store())
    kept = own_arguments(book, args, {"ctx": context, "seat": 3}, held=False)
    assert kept == {"flight": "F1", "cls": "first", "at": "::1", "store": {"$unkept": "a Store"}, "seat": 3}
