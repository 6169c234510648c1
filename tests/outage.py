#!/usr/bin/env python3
"""Makes a million exports while their remote is down, with `kill -9` in the middle, and checks what its stream gets.

    tests/outage.py [--messages N] [--rate PER_SECOND] [--binary JACKFIELD] [--nats-server PROGRAM]

It fails if a message is out of order or doubled, if one is missing that was not sent in the second before the kill, or if
memory grows with the spool.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from failover import ROOT, ask_jetstream, metric
from processes import CONNECT, PATIENCE_S, Server, find_binary, publish

BURST = 1000
PULL = 10_000
PAYLOAD_BYTES = 100
# Two files of the spool, and the allocator's slack.
MOST_GROWTH_MIB = 16


def report(when: str, node: Server) -> float:
    peak, spooled = node.status_mib("VmHWM"), metric(node, "spool_bytes") / 2**20
    print(f"| {when} | {metric(node, 'export_pending')} | {spooled:.0f} | {node.status_mib('VmRSS'):.1f} | {peak:.1f} |")
    return peak


def feed(node: Server, numbers: range, rate: int, peaks: list[float]) -> int:
    """Gives the first number that was sent in the last second."""
    started, sent_at = time.monotonic(), {}
    with socket.create_connection(("127.0.0.1", node.port)) as client:
        client.sendall(CONNECT)
        for count, first in enumerate(numbers[::BURST]):
            time.sleep(max(0.0, started + count * BURST / rate - time.monotonic()))
            burst = range(first, min(first + BURST, numbers.stop))
            client.sendall(b"".join(publish("in", f"{number:0{PAYLOAD_BYTES}}") for number in burst))
            sent_at[first] = time.monotonic()
            if count % (len(numbers) // BURST // 2) == len(numbers) // BURST // 5:
                peaks.append(report(f"{burst.stop} sent", node))
        client.sendall(b"PING\r\n")
        next(line for line in client.makefile() if line.startswith("PONG"))
    ended = time.monotonic()
    return min((first for first, at in sent_at.items() if at > ended - 1), default=numbers.stop)


def read_stream(remote: Server) -> Iterator[int]:
    count = ask_jetstream(remote, "STREAM.INFO.OUT", {})["state"]["messages"]
    consumer = {"stream_name": "OUT", "config": {"durable_name": "c", "ack_policy": "none"}}
    ask_jetstream(remote, "CONSUMER.DURABLE.CREATE.OUT.c", consumer)
    with socket.create_connection(("127.0.0.1", remote.port), timeout=PATIENCE_S) as client:
        client.sendall(CONNECT + b"SUB pulled 1\r\n")
        payloads = (int(line) for line in client.makefile("rb") if line[:1].isdigit())
        for taken in range(0, count, PULL):
            batch = min(PULL, count - taken)
            client.sendall(publish("$JS.API.CONSUMER.MSG.NEXT.OUT.c", json.dumps({"batch": batch}), "pulled"))
            yield from (next(payloads) for _ in range(batch))


def run(binary: str, nats_server: str, messages: int, rate: int, folder: Path) -> bool:
    nats = [nats_server, "-js", "-sd", "."]
    remote = Server(nats, folder)
    ask_jetstream(remote, "STREAM.CREATE.OUT", {"name": "OUT", "subjects": ["out"]})
    remote.stop()
    export = f'(export :servers "127.0.0.1:{remote.port}" :export "out" :jetstream true :spool "spool")'
    (folder / "rules.edn").write_text(export + '(on "in" (publish! "out" payload))')
    command, half = [binary, "rules.edn", "-m", "-1"], messages // 2

    print("| When | Waiting | Spool, MiB | Resident, MiB | Its peak in this process |\n|---|---|---|---|---|")
    peaks: list[float] = []
    node = Server(command, folder)
    first_at_risk = feed(node, range(half), rate, peaks)
    node.process.kill()
    node.process.wait()
    node = Server(command, folder)
    feed(node, range(half, messages), rate, peaks)
    peaks.append(report(f"{messages} sent", node))

    remote, started = Server(nats, folder, remote.port), time.monotonic()
    while metric(node, "export_pending") > 0 and time.monotonic() < started + 10 * PATIENCE_S:
        time.sleep(0.1)
    report(f"Delivered, {time.monotonic() - started:.0f} s after the remote's return", node)

    stored = list(read_stream(remote))
    missing = set(range(messages)).difference(stored)
    is_in_order = stored == sorted(set(stored))
    print(f"{len(stored)} stored, {'in' if is_in_order else 'OUT OF'} order; {len(missing)} missing")
    is_flat = max(peaks) < peaks[0] + MOST_GROWTH_MIB
    return is_in_order and is_flat and all(first_at_risk <= number < half for number in missing) and node.stop() == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=1_000_000, help="at least 10,000")
    parser.add_argument("--rate", type=int, default=100_000)
    parser.add_argument("--binary", help="by default, a release build")
    parser.add_argument("--nats-server", help="by default, the newest that Debian has")
    options = parser.parse_args()
    if not options.nats_server:
        subprocess.run([ROOT / "tests/install-newest-nats-server"], check=True)
    binary, nats_server = find_binary(options.binary), options.nats_server or str(ROOT / "target/nats/nats-server")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not run(binary, nats_server, options.messages, options.rate, Path(folder)))


if __name__ == "__main__":
    main()
