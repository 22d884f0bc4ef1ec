"""Requests to the host."""

import http.client
import json
import os
import queue
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .errors import Unreachable, UnstitchError
from .values import encoded

TIMEOUT = 30.0


class Host:
    """The address of a host, with connections that stay open. It is safe for concurrent use."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = url or os.environ.get("UNSTITCH_URL")
        self._token = token or os.environ.get("UNSTITCH_TOKEN")
        self._local = Path(os.environ.get("UNSTITCH_DATA", ".unstitch")).resolve() / "host.json"
        self._idle: queue.SimpleQueue[tuple[int, http.client.HTTPConnection, str, str]] = queue.SimpleQueue()

    def post(self, path: str, body: dict[str, Any], patience: float) -> dict[str, Any]:
        """Send a request that is safe to repeat, until the host answers or patience runs out."""
        payload = encoded(body)
        deadline = time.monotonic() + patience
        pause = 0.0
        while True:
            try:
                return self._send(path, payload)
            except Unreachable:
                # The first failure may only be that of a connection which was closed while it was idle.
                if pause and time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(pause * 2 + 0.05, 1.0)

    def _send(self, path: str, payload: bytes) -> dict[str, Any]:
        connection, prefix, token = self._connection()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            connection.request("POST", f"{prefix}/api/v1/processes/{path}", payload, headers)
            response = connection.getresponse()
            answer: dict[str, Any] = json.loads(response.read())
        except (OSError, ValueError, http.client.HTTPException) as cause:
            connection.close()
            raise Unreachable(
                f"the Unstitch host did not answer: {cause!r}", "Check it with: unstitch status"
            ) from cause
        if response.status < 400:
            self._idle.put((os.getpid(), connection, prefix, token))
            return answer
        connection.close()
        error = answer.get("error", {})
        kind = Unreachable if response.status >= 500 else UnstitchError
        raise kind(error.get("message", f"HTTP {response.status}"), error.get("hint", ""), error.get("code", ""))

    def _connection(self) -> tuple[http.client.HTTPConnection, str, str]:
        try:
            owner, connection, prefix, token = self._idle.get_nowait()
            # One that came through a fork belongs to the parent.
            if owner == os.getpid():
                return connection, prefix, token
        except queue.Empty:
            pass
        url, token = self._address()
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UnstitchError("the host's URL is not an http or https one", "Check UNSTITCH_URL.")
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        return kind(parts.hostname, parts.port, timeout=TIMEOUT), parts.path.rstrip("/"), token

    def _address(self) -> tuple[str, str]:
        if self._url:
            return self._url, self._token or ""
        # A local host has a new port and token each time that it starts.
        try:
            info = json.loads(self._local.read_text(encoding="utf-8"))
        except (OSError, ValueError) as cause:
            raise Unreachable(
                f"no Unstitch host runs in {self._local.parent}",
                "Start one with `unstitch start --detach`, or set UNSTITCH_URL and UNSTITCH_TOKEN.",
            ) from cause
        return info["api_url"], self._token or info["token"]
