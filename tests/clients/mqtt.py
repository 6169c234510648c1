"""Uses an MQTT broker through Paho, and by hand where Paho would not misbehave. Prints what comes of it.

mqtt.py PORT
"""

from __future__ import annotations

import queue
import socket
import sys
from typing import Any

from paho.mqtt import client as paho

PORT = int(sys.argv[1])
PATIENCE = 30


class Device:
    def __init__(self, name: str = "", clean: bool = True, version: Any = paho.MQTTv311, will: str = "") -> None:
        self.events: queue.Queue[Any] = queue.Queue()
        self.messages: queue.Queue[Any] = queue.Queue()
        self.client: Any = paho.Client(
            paho.CallbackAPIVersion.VERSION2, name, clean, protocol=version, reconnect_on_failure=False  # type: ignore[attr-defined]
        )
        self.client.on_connect = lambda _, __, flags, code, ___: self.events.put((str(code), flags.session_present))
        self.client.on_subscribe = lambda _, __, ___, codes, ____: self.events.put([code.value for code in codes])
        self.client.on_unsubscribe = self.client.on_disconnect = lambda *_: self.events.put(None)
        self.client.on_message = lambda _, __, message: self.messages.put(message)
        if will:
            self.client.will_set(will, name, 1, True)
        self.client.connect("127.0.0.1", PORT)
        self.client.loop_start()
        self.greeting = self.events.get(timeout=PATIENCE)

    def subscribe(self, topic: str, qos: int = 0) -> Any:
        self.client.subscribe(topic, qos)
        return self.events.get(timeout=PATIENCE)

    def publish(self, topic: str, payload: str | bytes, qos: int = 1, retain: bool = False) -> None:
        self.client.publish(topic, payload, qos, retain).wait_for_publish(PATIENCE)

    def take(self, count: int) -> list[str]:
        messages = [self.messages.get(timeout=PATIENCE) for _ in range(count)]
        return [f"{each.topic}={each.payload[:9]!r} q{each.qos} r{each.retain:d}" for each in messages]

    def leave(self) -> None:
        self.client.disconnect()
        self.events.get(timeout=PATIENCE)


def packet(first: int, *parts: bytes | str) -> bytes:
    body = b"".join(len(part).to_bytes(2, "big") + part.encode() if isinstance(part, str) else part for part in parts)
    return bytes([first, len(body)]) + body


def connect(name: str, flags: int = 2, keep_alive: int = 0, *will: str) -> bytes:
    return packet(0x10, "MQTT", bytes([4, flags, 0, keep_alive]), name, *will)


def converse(*packets: bytes) -> str:
    """All that is answered before the broker closes the connection."""
    with socket.create_connection(("127.0.0.1", PORT), PATIENCE) as connection:
        connection.sendall(b"".join(packets))
        answers = b""
        try:
            while more := connection.recv(4096):
                answers += more
        except ConnectionResetError:
            pass
        return answers.hex(" ")


def topics(sender: Device) -> None:
    names = ["t", "t/a", "t/a/b", "t//b", "/t", "t/", "t/v1.2", "t/Living room", "t/*", "t/>", "t/é", "$t/a"]
    for pattern in ["#", "t/#", "t/+", "+/+", "t/+/b", "t/*", "t/>", "t/Living room", "$t/#", "+/#"]:
        listener = Device()
        listener.subscribe(pattern, 1)
        listener.subscribe("$end", 1)
        for name in [*names, "$end"]:
            sender.publish(name, "")
        heard = iter(lambda: str(listener.messages.get(timeout=PATIENCE).topic), "$end")
        print("filter", pattern, list(heard))
        listener.leave()


def qualities(sender: Device) -> None:
    for version in (paho.MQTTv31, paho.MQTTv311):
        for asked in (0, 1):
            listener = Device("listener", version=version)
            print("granted", listener.subscribe("q", asked))
            for qos in (0, 1, 2):
                sender.publish("q", b"\0\xff" * 100_000, qos)
                print("qos", asked, qos, listener.take(1))
            listener.leave()


def retention(sender: Device) -> None:
    early = Device()
    early.subscribe("r/#", 1)
    for topic, payload, qos, retain in [
        ("r/a", "old", 1, True),
        ("r/a", "new", 0, True),
        ("r/a", "passing", 1, False),
        ("r/b", "kept", 2, True),
        ("r/c", "cleared", 1, True),
        ("r/c", "", 1, True),
    ]:
        sender.publish(topic, payload, qos, retain)
        print("live", early.take(1))
    for asked in (0, 1, 1):
        early.subscribe("r/#", asked)
        print("retained", sorted(early.take(2)))
    early.client.unsubscribe("r/#")
    early.events.get(timeout=PATIENCE)
    early.subscribe("end")
    sender.publish("r/d", "unheard")
    sender.publish("end", "")
    print("then", early.take(1))


def sessions(sender: Device) -> None:
    name = "pump 7.north"
    device = Device(name, clean=False)
    print("first", device.greeting, device.subscribe("s/#", 1))
    device.leave()
    for payload, qos in [("lost", 0), ("one", 1), ("two", 2)]:
        sender.publish("s/a", payload, qos)
    device = Device(name, clean=False)
    print("again", device.greeting, device.take(2))
    device.leave()
    for clean in (True, False):
        device = Device(name, clean)
        print("clean", clean, device.greeting)
        device.leave()


def wills() -> None:
    watcher = Device()
    watcher.subscribe("w/#", 1)
    Device("polite", will="w/a").leave()
    Device("dropped", will="w/a").client.socket().shutdown(socket.SHUT_RDWR)
    print("will", watcher.take(1))
    print("silent", converse(connect("silent", 6, 1, "w/b", "silent")), watcher.take(1))
    late = Device()
    late.subscribe("w/#", 1)
    print("retained will", late.take(1))


def by_hand() -> None:
    watcher = Device()
    watcher.subscribe("h", 1)
    repeated = [packet(first, "h", b"\0\7once") for first in (0x34, 0x3C)]
    print("held", converse(connect("twice", 0), *repeated, packet(0xC0), packet(0xE0)))
    released = [packet(0x62, b"\0\7"), packet(0x30, "h", b"end"), packet(0xE0)]
    print("released", converse(connect("twice", 0), *released), watcher.take(2))
    print("no id", converse(connect("", 0)))
    print("no connect", converse(packet(0xC0)))
    for name, bad in [
        ("wildcard", packet(0x30, "a/+")),
        ("empty", packet(0x30, "")),
        ("nul", packet(0x30, "a\0")),
        ("qos 3", packet(0x36, "a", b"\0\1")),
        ("id 0", packet(0x32, "a", b"\0\0")),
        ("second connect", connect("bad")),
        ("long length", b"\x30\x80\x80\x80\x80\x80"),
    ]:
        print(name, converse(connect("bad"), bad))


def main() -> None:
    sender = Device()
    for scenario in (topics, qualities, retention, sessions):
        scenario(sender)
    wills()
    by_hand()


main()
