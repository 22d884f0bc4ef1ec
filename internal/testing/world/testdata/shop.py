"""The shop as a Python program. Each line of input is a turn that makes one call, and its number is the answer."""

import http.client
import json
import sys
from contextlib import suppress

from unstitch import Unstitch

undo = Unstitch("shop")


class ServiceRefused(Exception):
    pass


def request(path, body=None):
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request("POST" if body else "GET", path, body and json.dumps(body))
    response = connection.getresponse()
    if response.status != 200:
        raise ServiceRefused(response.status)
    return json.load(response)


def get(args):
    return request("/get?id=" + args["id"])


def restore(args, result, before):
    request(
        "/restore", {"id": args["id"], "value": before["value"], "of": args["value"]}
    )


def set_value(id, value):
    request("/set", {"id": id, "value": value})


def mail(value):
    request("/mail", {"value": value})


tools = {
    "set": undo.tool(name="set", before=get, reverse=restore)(set_value),
    "set_later": undo.tool(name="set_later", before=get, reverse=restore, hold="1h")(
        set_value
    ),
    "mail": undo.tool(hold="1h")(mail),
}

for line in sys.stdin:
    thread, _, tool, args = line.split(" ", 3)
    with undo.turn(thread, line) as turn, suppress(ServiceRefused, ConnectionError):
        tools[tool](**json.loads(args))
    print(turn.run, flush=True)
