#!/usr/bin/env python3
"""Counts the server's instructions for each message, and fails if a count is over its figure in instructions.json by 5%.

Each workload runs twice under valgrind's cachegrind, and the difference is divided by the messages that the longer run adds.
So start-up does not count, and neither does the load on the machine. The figures are for x86-64.
"""

import argparse
import json
import random
import socket
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import CONNECT, PATIENCE_S, Server, find_binary

FIGURES = Path(__file__).with_suffix(".json")
SCHEMA = Path(__file__).resolve().parent.parent / "src/patchbay/tests/pinned/ticks.xml"
TOLERANCE = 1.05
SUBJECTS = 1000
BATCH = 128
# The longer run adds three windows of ten seconds, at one message a millisecond.
BATCHES = (100, 335)
START_MS = 1_780_000_000_000


@dataclass
class Tick:
    time_ms: int
    symbol: str
    price: float
    size: int


def as_number(tick: Tick) -> bytes:
    return f"{tick.price:.2f}".encode()


def as_json(tick: Tick, **more: object) -> bytes:
    fields = {"sym": tick.symbol, "px": f"{tick.price:.2f}", "size": tick.size, "ts": tick.time_ms, "side": "buy", "odd": False}
    return json.dumps(more | fields, separators=(",", ":")).encode()


def in_three_shapes(tick: Tick) -> bytes:
    extras: list[dict[str, object]] = [{"kind": "trade"}, {"kind": "quote", "venue": "X"}, {"kind": "cross", "flags": [1, 4]}]
    return as_json(tick, **extras[tick.size % 3])


def in_no_shape(tick: Tick) -> bytes:
    return as_json(tick, **{f"k{tick.size}": 1})


def with_long_text(tick: Tick) -> bytes:
    return as_json(tick, note="no comment " * 50)


def as_sbe(tick: Tick) -> bytes:
    return struct.pack("<HHHH", 20, 7, 3, 0) + struct.pack("<dIq", tick.price, tick.size, tick.time_ms)


OUT = '(subject-append "out")'
TICKS = f'(on "tick.*" (-> payload-float (moving-avg 10) (round 2) (squelch) (publish! {OUT})))'
GUARDS = "".join(f'(on "{on}" (when (< payload-float 1) (publish! "low" subject)))' for on in ["tick.*", "tick.>"] * 2)
GATES = "".join(f'(on "tick.*" (-> payload-float (deadband {gap}000) (publish! "moved")))' for gap in range(1, 5))
DEADBAND = f'(on "tick.*" (-> (json-get "px" payload) (deadband 0.3) (publish! {OUT})))'
RECORD = f'(on "tick.*" (smeltr! {OUT} "px: f64; size: i64; notional = px * size;"))'
TOTAL = f'(on "tick.*" (smeltr! {OUT} "state sum: i64 = 0; size: i64; sum = sum + size; total = sum;"))'


def bars(options: str = "") -> str:
    return f"""(schema "ticks" :sbe "ticks.xml")
    (on "tick.*" :time (json-get "ts" payload) :shared-clock true {options}
      (let [px (number (json-get "px" payload)) size (number (json-get "size" payload))]
        (window! :ms 10000 (publish! {OUT} {{:open (first-of px) :high (max-of px) :low (min-of px) :close (last-of px)
                                             :volume (sum-of size)}}))))"""


WORKLOADS: dict[str, tuple[str, Callable[[Tick], bytes]]] = {
    "plain": ("", as_number),
    "ticks": (TICKS, as_number),
    "five-rules": (TICKS + GUARDS, as_number),
    "five-with-state": (TICKS + GATES, as_number),
    "json": (DEADBAND, as_json),
    "json-three-shapes": (DEADBAND, in_three_shapes),
    "json-no-shape": (DEADBAND, in_no_shape),
    "json-long-text": (DEADBAND, with_long_text),
    "smeltr": (RECORD, as_json),
    "smeltr-with-state": (TOTAL, as_json),
    "json-bars": (bars(), as_json),
    "sbe-bars": (bars(':format "ticks"'), as_sbe),
    "sbe-bars-held": (bars(':format "ticks" :lateness-ms 100'), as_sbe),
}


def frames(encode: Callable[[Tick], bytes]) -> Iterator[bytes]:
    """A random walk for each symbol, with no end."""
    dice, prices = random.Random(7), [400.0] * SUBJECTS
    for time_ms in range(START_MS, sys.maxsize):
        symbol = dice.randrange(SUBJECTS)
        prices[symbol] += dice.choice([-0.5, -0.25, 0, 0.25, 0.5])
        payload = encode(Tick(time_ms, f"T{symbol}", prices[symbol], dice.randrange(1, 900)))
        yield b"PUB tick.T%d %d\r\n%b\r\n" % (symbol, len(payload), payload)


class Client:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self._lines = self._socket.makefile("rb")
        self.settle(CONNECT)

    def settle(self, operations: bytes = b"") -> int:
        """Gives the messages that arrive before the server has dealt with all that was sent."""
        self._socket.sendall(operations + b"PING\r\n")
        messages = 0
        while (line := self._lines.readline()) != b"PONG\r\n":
            if not line or line.startswith(b"-ERR"):
                sys.exit(f"the server gave up: {line!r}")
            messages += line.startswith(b"MSG ")
        return messages


def instructions(binary: str, workload: str, batches: int) -> int:
    """Those of one whole run."""
    rules, encode = WORKLOADS[workload]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rules.edn").write_text(rules)
        (folder / "ticks.xml").write_text(SCHEMA.read_text())
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=profile"]
        server = Server([*valgrind, binary, *(["rules.edn"] if rules else [])], folder)
        reader, writer, feed = Client(server.port), Client(server.port), frames(encode)
        delivered = reader.settle(b"SUB tick.*.out 1\r\n" if rules else b"SUB tick.* 1\r\n")
        for _ in range(batches):
            writer.settle(b"".join(next(feed) for _ in range(BATCH)))
            delivered += reader.settle()
        server.stop()
        if delivered < SUBJECTS // 2:
            sys.exit(f"{workload} delivered only {delivered} messages:\n{server.log()}")
        return int((folder / "profile").read_text().rsplit("summary:", 1)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"some of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--binary", help="by default a release one is built")
    parser.add_argument("--update", action="store_true", help="write the counts to instructions.json")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload named {unknown.pop()}")
    binary, figures, risen = find_binary(options.binary), json.loads(FIGURES.read_text()), []
    for workload in options.workloads or WORKLOADS:
        fewer, more = (instructions(binary, workload, batches) for batches in BATCHES)
        count = round((more - fewer) / (BATCH * (BATCHES[1] - BATCHES[0])))
        if options.update:
            figures[workload] = count
        print(f"{workload:20}{count:6}  {count / figures[workload] - 1:+.1%}", flush=True)
        if count > figures[workload] * TOLERANCE:
            risen.append(workload)
    if options.update:
        FIGURES.write_text(json.dumps(figures, indent=2) + "\n")
    if risen:
        sys.exit(f"these have risen by over {TOLERANCE - 1:.0%}: {', '.join(risen)}")


if __name__ == "__main__":
    main()
