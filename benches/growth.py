#!/usr/bin/env python3
"""Prints how time and memory grow when an input is ten times as large, and how long a busy server takes over a PING.

A figure is what the input adds to an empty run, and the least of three. It needs Linux and GNU time.
"""

import argparse
import contextlib
import http.client
import itertools
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from processes import CONNECT, PATIENCE_S, Server, allow_many_files, find_binary, publish

# Processor seconds, and the most MiB that were resident.
Cost = tuple[float, float]


def each(count: int, form: str) -> str:
    return "".join(form.replace("#N", str(number)) for number in range(count))


def smeltr(code: str, options: str = "") -> str:
    return f'(on "in" {options} (smeltr! "out" "{code}"))'


def unrolling(count: int, options: str = "") -> str:
    return smeltr(f"each = resize([0], {count + 1}); unroll(each, true);", options)


# Each has a size, and makes rules and the rows to play through them.
PLAYED: dict[str, tuple[int, Callable[[int], tuple[str, str]]]] = {
    "Rules in a file": (500, lambda n: (each(n, '(on "in.#N" (publish! "out" (moving-avg 20 payload-float)))'), "")),
    "Nesting, in 200 rules": (20, lambda n: (each(200, f'(on "#N" (count! {"(abs " * n}payload{")" * n}))'), "")),
    "Statements in a program": (200, lambda n: (smeltr("x: i64; " + each(n, "if (x > #N) { x = x - 1; }")), "")),
    "Fields in a record's type": (100, lambda n: (smeltr(each(n, "f#N: i64; f#N = f#N + 1;")), "")),
    "Inlined calls": (200, lambda n: (smeltr("x: i64; function f(a) { a * 3 % 7 } " + each(n, "x = f(x);")), "")),
    "Words in a pattern": (2000, lambda n: (f'(on "in" (count! (matches? #"{each(n, "w#Nx|")}z" payload)))', "in|w1")),
    "Samples in a median": (100_000, lambda n: (f'(on "in" (count! (< (median {n + 1} payload) 0)))', each(n, "in|#N\n"))),
    "Bytes in a row, of 100": (100_000, lambda n: (smeltr("v: array<i64>; $ = {x: length(v)};"), f'in|{{"v":[{"1," * (n // 2)}1]}}\n' * 100)),
    "Bytes built in the arena": (2_000_000, lambda n: (smeltr(f"x = length(toUpperCase(repeat('é', {n // 4})));"), "in|{}")),
    "Records from `unroll`": (50_000, lambda n: (unrolling(n), "in|{}")),
    "Re-entries in a cascade": (9000, lambda n: (unrolling(n, ":reentrant true") + '(on "out" (count!))', "in|{}\n" * 10)),
    "Firings owed after a jump": (90_000, lambda n: ('(on "in" (sample! :ms 1 "out" 1))', f"in|1\n@{n}")),
    "Keys with state": (50_000, lambda n: ('(on "in.*" (moving-avg 10 payload))', each(n, "in.#N|1\n"))),
}


def converse(server: Server, text: bytes) -> socket.socket:
    client = socket.create_connection(("127.0.0.1", server.port), PATIENCE_S)
    client.sendall(CONNECT + text)
    ping(client)
    return client


def ping(client: socket.socket) -> None:
    client.sendall(b"PING\r\n")
    while b"PONG\r\n" not in (answer := client.recv(1 << 16)):
        assert answer and b"-ERR" not in answer, answer


def post(server: Server, size: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", server.port_for("HTTP data"))
    for _ in range(200 if size else 0):
        connection.request("POST", "/pub/in", b"x" * size, {"Content-Type": "text/plain"})
        response = connection.getresponse()
        assert response.status < 300, response.read()
        response.read()


# Each has a size, and brings that much to a server.
SERVED: dict[str, tuple[int, Callable[[Server, int], object]]] = {
    "Cached subjects": (6000, lambda server, n: converse(server, each(n, "PUB cached.#N 1\r\nx\r\n").encode())),
    "Subscriptions": (50_000, lambda server, n: converse(server, each(n, "SUB in.#N.* #N\r\n").encode())),
    "Connections": (1000, lambda server, n: [converse(server, b"SUB in 1\r\n") for _ in range(n)]),
    "Bytes in an HTTP body, of 200": (100_000, post),
}

ENDLESS = '(smeltr! "out" "let n = 0; while (true) { n = n + 1; } x = n;")'
# A rule's body, which one client sets off as fast as it can.
BUSY = {
    "A flood": '(publish! "out" (moving-avg 10 1))',
    "A rule that spends its whole loop budget": ENDLESS,
    "The same in a timer for each message": f"(on-silence :ms 1 {ENDLESS})",
}


class Bench:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def play(self, rules: str, rows: str) -> Cost:
        (self.folder / "rules.edn").write_text(rules)
        (self.folder / "rows").write_text(rows)
        # A child's peak memory starts at its parent's, so a small one stands between.
        script = 'exec time -o cost -f "%M" "$0" soundcheck rules.edn --clock input <rows >/dev/null'
        child = subprocess.Popen(["sh", "-c", script, self.binary], cwd=self.folder, stderr=subprocess.PIPE)
        complaints = child.stderr and child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0 and not complaints, complaints
        return usage.ru_utime + usage.ru_stime, int((self.folder / "cost").read_text()) / 1024

    @contextlib.contextmanager
    def server(self, rules: str) -> Iterator[Server]:
        (self.folder / "rules.edn").write_text(rules)
        server = Server([self.binary, "rules.edn", "--http-port", "-1"], self.folder)
        try:
            yield server
        finally:
            server.process.kill()
            server.process.wait()

    def serve(self, bring: Callable[[Server, int], object], size: int) -> Cost:
        with self.server('(lvc "cached.*")') as server:
            held = bring(server, size)
            cost = server.cpu_s(), server.status_mib("VmHWM")
            del held
            return cost

    def longest_ping_s(self, body: str) -> float:
        def flood(client: socket.socket) -> None:
            with contextlib.suppress(OSError):
                for batch in itertools.repeat(b"".join(publish(f"in.{key}", "{}") for key in range(1000))):
                    client.sendall(batch)

        with self.server(f'(on "in.*" {body})') as server:
            bystander, waits = converse(server, b""), []
            threading.Thread(target=flood, args=[converse(server, b"")], daemon=True).start()
            for _ in range(20):
                time.sleep(0.05)
                started = time.monotonic()
                ping(bystander)
                waits.append(time.monotonic() - started)
            return max(waits)


def report(name: str, size: int, measure: Callable[[int], Cost]) -> None:
    rounds = [[measure(times * size) for times in (0, 1, 10)] for _ in range(3)]
    cells = []
    for figure, unit, scale, least in [(0, "ms", 1000, 1.0), (1, "MiB", 1, 0.5)]:
        empty, usual, large = (min(cost[figure] for cost in costs) * scale for costs in zip(*rounds))
        ratio = f"{(large - empty) / (usual - empty):.1f}" if usual - empty >= least else "too small to tell"
        cells += [f"{usual - empty:.1f} to {large - empty:.1f} {unit}", ratio]
    print(f"| {name} | {size:,} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", help="a jackfield binary; without one, the release one is built")
    binary = find_binary(parser.parse_args().binary)
    allow_many_files()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(binary, Path(folder))
        print("| Input | From | Time | Ratio | Memory | Ratio |\n|---|---|---|---|---|---|")
        for name, (size, make) in PLAYED.items():
            report(name, size, lambda n: bench.play(*make(n)))
        for name, (size, bring) in SERVED.items():
            report(name, size, lambda n: bench.serve(bring, n))
        print("\n| One client sets off | Another's longest wait for a PONG, ms |\n|---|---|")
        for name, body in BUSY.items():
            print(f"| {name} | {bench.longest_ping_s(body) * 1000:.0f} |", flush=True)


if __name__ == "__main__":
    main()
