"""Connects with nats-py once for each set of options on stdin, and prints which got through."""

import asyncio
import json
import ssl
import sys
from typing import Any

from nats.aio.client import Client


async def ignore(_error: Exception) -> None:
    pass


async def gets_through(attempt: dict[str, Any]) -> bool:
    context = None
    if "ca" in attempt:
        context = ssl.create_default_context(cafile=attempt["ca"])
        if attempt.get("tls12"):
            context.maximum_version = ssl.TLSVersion.TLSv1_2
        if "cert" in attempt:
            context.load_cert_chain(attempt["cert"], attempt["key"])
    client = Client()
    try:
        await client.connect(
            attempt["url"],
            user=attempt.get("user"),
            password=attempt.get("password"),
            token=attempt.get("token"),
            nkeys_seed_str=attempt.get("seed"),
            tls=context,
            tls_handshake_first=attempt.get("first", False),
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=10,
            error_cb=ignore,
        )
    except Exception as error:
        print(repr(error), file=sys.stderr)
        return False
    messages = await client.subscribe("echo")
    payload = b"x" * 300_000
    await client.publish("echo", payload)
    assert (await messages.next_msg(timeout=20)).data == payload
    await client.close()
    return True


print(json.dumps([asyncio.run(gets_through(attempt)) for attempt in json.load(sys.stdin)]))
