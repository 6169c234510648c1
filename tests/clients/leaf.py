"""Uses a hub and its leaf as an application would, and prints what comes of it.

leaf.py HUB LEAF [DOMAIN]. With a domain, which may be empty, it also uses JetStream from the leaf.
"""

from __future__ import annotations

import asyncio
import sys
from typing import Any

import nats
from nats.errors import NoRespondersError
from nats.errors import TimeoutError as NatsTimeout

PATIENCE = 30


async def settle(source: Any, other: Any) -> None:
    """Waits until the other's server has all that the source's was sent, subscriptions included."""
    probes = await source.subscribe(source.new_inbox())
    while True:
        await other.publish(probes.subject)
        try:
            await probes.next_msg(0.02)
            return
        except NatsTimeout:
            pass


async def drain(subscription: Any) -> list[str]:
    messages = [await subscription.next_msg() for _ in range(subscription.pending_msgs)]
    return [f"{each.subject} {each.reply} {each.headers} {each.data[:9]!r} {len(each.data)}" for each in messages]


async def core(near: Any, far: Any, side: str) -> None:
    filters = [await far.subscribe(f"{side}.{tail}") for tail in ("a.*", "a.>", "*.x")]
    own = await near.subscribe(f"{side}.a.x")
    members = [await far.subscribe(f"{side}.q", queue=queue) for queue in ("shared", "far", "far")]
    member_here = await near.subscribe(f"{side}.q", queue="shared")

    async def answer(message: Any) -> None:
        await far.publish(message.reply, message.data.upper(), headers=message.headers)

    service = await far.subscribe(f"{side}.ask", queue="service", cb=answer)
    await settle(far, near)
    await near.publish(f"{side}.a.x", b"one", reply="back", headers={"Unit": "K"})
    await near.publish(f"{side}.a.y.z", b"\0\r\n" * 100_000)
    await near.publish(f"{side}.b.x")
    for _ in range(20):
        await near.publish(f"{side}.q")
    reply = await near.request(f"{side}.ask", b"hello", PATIENCE, headers={"Id": "7"})
    print(side, "reply", reply.data, reply.headers)
    for subscription in [*filters, own]:
        print(subscription.subject, await drain(subscription))
    shared, first, second = (member.pending_msgs for member in members)
    print(side, "queues", member_here.pending_msgs, shared, first + second)

    await service.unsubscribe()
    await settle(far, near)
    try:
        await near.request(f"{side}.ask", timeout=PATIENCE)
    except NoRespondersError:
        print(side, "no responders")


async def streams(leaf: Any, domain: str) -> None:
    js = leaf.jetstream(domain=domain or None, timeout=PATIENCE)
    await js.add_stream(name="ORDERS", subjects=["orders.>"])
    for subject in ("orders.a", "orders.b.c"):
        print("stored", (await js.publish(subject, b"1", headers={"Unit": "K"})).seq)
    pull = await js.pull_subscribe("orders.>", "puller", stream="ORDERS")
    for _ in range(2):
        (message,) = await pull.fetch(1, PATIENCE)
        print("pulled", message.subject, message.headers, message.metadata.sequence.stream)
        await message.ack_sync(PATIENCE)
    print("unacknowledged", (await pull.consumer_info()).num_ack_pending)
    push = await js.subscribe("orders.>", queue="pushed", stream="ORDERS")
    print("pushed", [(await push.next_msg(PATIENCE)).subject for _ in range(2)])

    bucket = await js.create_key_value(bucket="settings", history=5, direct=True)
    revision = await bucket.put("limit", b"5")
    watcher = await bucket.watchall()
    print("updated", await bucket.update("limit", b"6", last=revision), (await bucket.get("limit")).value)
    await bucket.delete("limit")
    seen = [await watcher.updates(PATIENCE) for _ in range(4)]
    print("watched", [(entry.key, entry.value, entry.operation) for entry in seen if entry])


async def objects(leaf: Any, domain: str) -> None:
    store = await leaf.jetstream(domain=domain or None, timeout=PATIENCE).create_object_store("files")
    data = bytes(range(256)) * 2000
    await store.put("firmware", data)
    print("object", (await store.get("firmware")).data == data)


async def main(hub_url: str, leaf_url: str, *domain: str) -> None:
    hub, leaf = await nats.connect(hub_url), await nats.connect(leaf_url)
    await core(leaf, hub, "up")
    await core(hub, leaf, "down")
    for name in domain:
        await streams(leaf, name)
        await objects(leaf, name)
    await hub.close()
    await leaf.close()


asyncio.run(main(*sys.argv[1:]))
