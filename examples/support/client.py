"""Sends one customer's message to the support agent, and prints the reply.

Usage: python3 client.py CUSTOMER EMAIL TEXT

It uses only HTTP. The host's address and token come from UNSTITCH_URL and UNSTITCH_TOKEN,
or else from the host.json of a host that was started in this directory.
"""

import json
import os
import sys
import urllib.error
import urllib.request
import uuid
from pathlib import Path


def find_host() -> tuple[str, str]:
    if "UNSTITCH_URL" in os.environ:
        return os.environ["UNSTITCH_URL"], os.environ["UNSTITCH_TOKEN"]
    data = Path(os.environ.get("UNSTITCH_DATA", ".unstitch"))
    host = json.loads((data / "host.json").read_bytes())
    return host["api_url"], host["token"]


def ask(customer: str, email: str, text: str) -> str:
    url, token = find_host()
    message = {
        "thread": customer,
        "text": text,
        "metadata": {"email": email},
        # With the same id, a message that is sent again still runs once.
        "event_id": str(uuid.uuid4()),
        "wait": True,
    }
    request = urllib.request.Request(
        f"{url}/api/v1/processes/support/messages",
        data=json.dumps(message).encode(),
        headers={"Authorization": f"Bearer {token}"},
    )
    try:
        with urllib.request.urlopen(request, timeout=300) as response:
            run = json.load(response)
    except urllib.error.HTTPError as refusal:
        sys.exit(json.load(refusal)["error"]["message"])
    if run["status"] != "completed":
        sys.exit(run["error"])
    return str(run.get("response", ""))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    print(ask(*sys.argv[1:]))
