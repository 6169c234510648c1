#!/usr/bin/env python3
"""Runs a server for twenty minutes with 1,000 connections, and fails if a message is lost or memory grows.

Subjects, inboxes and clients come and go. One subscriber never reads, the rules are reloaded, snapshots are written,
and the remote that is exported to restarts. For a while the disk is full, and for a while there are no descriptors.
It needs Linux and nats-server.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import resource
import shutil
import signal
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from processes import CONNECT, PATIENCE_S, Server, allow_many_files, find_binary, publish

FEEDS, SUBSCRIBERS, REQUESTERS, VISITORS = 100, 900, 50, 48
BATCH, BATCH_PERIOD_S = 5, 0.5
NEW_SUBJECTS_PER_BATCH = 2500
SMALL_DISK_BYTES = 256 << 20

RULES = """
(export :servers "127.0.0.1:{remote}" :export "count.0" :jetstream true)
(lvc "count.*")
(on "feed.*.*" :name "count" :key (subject-token 1)
  (do (moving-max {window} payload-float) (count! :subject (subject-with "count" key))))
(on "passing.*" :name "passing" :idle-ms 3000
  (do (moving-avg {window} payload-float) (debounce! :ms 500 (subject-append "settled") payload)))
(on "ask" (reply! (smeltr "n: i64; n + 1")))
"""


class Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def connect(cls, port: int, first: str = "") -> "Client":
        client = cls(*await asyncio.open_connection("127.0.0.1", port))
        client.writer.write(CONNECT + first.encode() + b"PING\r\n")
        await client.reader.readuntil(b"PONG\r\n")
        return client

    async def receive(self) -> tuple[bytes, bytes]:
        """The next message's sid and payload. Any other frame but PING, and the end of input, is an error."""
        while (line := await self.reader.readuntil(b"\r\n")) == b"PING\r\n":
            self.writer.write(b"PONG\r\n")
        verb, _, sid, *_, size = line.split()
        assert verb in (b"MSG", b"HMSG"), line
        return sid, (await self.reader.readexactly(int(size) + 2))[:-2].split(b"\r\n\r\n")[-1]

    async def request(self, subject: str, payload: object, inbox: str) -> bytes:
        self.writer.write(f"SUB {inbox} 9\r\nUNSUB 9 1\r\n".encode() + publish(subject, payload, inbox))
        return (await asyncio.wait_for(self.receive(), PATIENCE_S))[1]


class Soak:
    def __init__(self, binary: str, folder: Path, disk: Path | None, seconds: float, threads: int) -> None:
        self.folder, self.disk, self.seconds = folder, disk, seconds
        self.counts: Counter[str] = Counter()
        self.memory_mib: list[float] = []
        self.remote = self.start_remote(-1)
        self.write_rules(0)
        snapshot = ["--snapshot", str((disk or folder) / "state"), "--snapshot-every", "2"]
        self.server = Server([binary, "rules.edn", "--threads", str(threads), *snapshot], folder)
        self.started = time.monotonic()

    def start_remote(self, port: int) -> Server:
        return Server(["nats-server", "-js", "-sd", "."], self.folder, port)

    def write_rules(self, edition: int) -> None:
        (self.folder / "rules.edn").write_text(RULES.format(remote=self.remote.port, window=2 + edition % 20))

    async def every(self, period_s: float) -> AsyncIterator[int]:
        for turn in itertools.count(1):
            await asyncio.sleep(period_s)
            if time.monotonic() - self.started > self.seconds:
                return
            yield turn

    async def feed(self) -> None:
        client = await Client.connect(self.server.port)
        pongs = asyncio.ensure_future(client.receive())
        async for turn in self.every(BATCH_PERIOD_S):
            numbers = range(self.counts["sent on each feed"] + 1, turn * BATCH + 1)
            client.writer.writelines(publish(f"feed.{feed}.{turn}", n) for feed in range(FEEDS) for n in numbers)
            client.writer.writelines(publish(f"passing.{turn}-{n}", n) for n in range(NEW_SUBJECTS_PER_BATCH))
            self.counts.update({"sent on each feed": BATCH, "passing subjects": NEW_SUBJECTS_PER_BATCH})
            await client.writer.drain()
        assert not pongs.done(), "the feed was refused"
        pongs.cancel()

    async def follow(self, client: Client) -> None:
        """A feed and the count that a rule keeps of it must both go up by one."""
        last = {b"1": 0, b"2": 0}
        while True:
            sid, payload = await client.receive()
            last[sid] += 1
            assert int(payload) == last[sid], f"a subscriber got {payload!r} in place of {last[sid]}"
            self.counts["delivered"] += 1

    async def ask(self, number: int) -> None:
        client = await Client.connect(self.server.port)
        async for turn in self.every(0.5):
            assert int(await client.request("ask", json.dumps({"n": turn}), f"_INBOX.{number}.{turn}")) == turn + 1
            self.counts["requests answered"] += 1

    async def visit(self, number: int) -> None:
        client = await Client.connect(self.server.port)
        async for turn in self.every(3):
            client.writer.close()
            client = await Client.connect(self.server.port, f"SUB visit.{number}.{turn}.> 1\r\nSUB count.* all 2\r\n")
            self.counts["reconnections"] += 1

    async def stall(self) -> None:
        async for _ in self.every(1):
            with socket.socket() as stalled:
                stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                stalled.connect(("127.0.0.1", self.server.port))
                stalled.sendall(CONNECT + b"SUB > 1\r\n")
                await asyncio.sleep(min(40, self.seconds / 2))

    async def reload(self) -> None:
        async for turn in self.every(5):
            self.write_rules(turn)
            self.server.process.send_signal(signal.SIGHUP)

    async def restart_remote(self) -> None:
        async for _ in self.every(self.seconds / 20 + 5):
            await asyncio.to_thread(self.remote.stop)
            await asyncio.sleep(3)
            self.remote = await asyncio.to_thread(self.start_remote, self.remote.port)
            self.counts["restarts of the remote"] += 1

    @contextlib.contextmanager
    def limited(self, what: int, most: int) -> Iterator[None]:
        before = resource.prlimit(self.server.process.pid, what)
        resource.prlimit(self.server.process.pid, what, (most, before[1]))
        yield
        resource.prlimit(self.server.process.pid, what, before)

    @contextlib.contextmanager
    def full_disk(self, disk: Path) -> Iterator[None]:
        with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
            with contextlib.suppress(OSError):
                while True:
                    ballast.write(bytes(1 << 16))
            yield

    async def run_short(self) -> None:
        await asyncio.sleep(self.seconds * 0.4)
        with self.full_disk(self.disk) if self.disk else self.limited(resource.RLIMIT_FSIZE, 100):
            await asyncio.sleep(self.seconds / 40 + 5)
        await asyncio.sleep(self.seconds * 0.1)
        with self.limited(resource.RLIMIT_NOFILE, 8):
            await asyncio.sleep(min(self.seconds / 40 + 5, PATIENCE_S / 2))

    async def watch_memory(self) -> None:
        async for turn in self.every(1):
            self.memory_mib.append(self.server.status_mib("VmRSS"))
            if turn % 60 == 0:
                descriptors = len(os.listdir(f"/proc/{self.server.process.pid}/fd"))
                print(f"{turn // 60:3} min {self.memory_mib[-1]:7.1f} MiB {descriptors:6} descriptors", flush=True)

    async def check_exports(self) -> None:
        """The stream must have each count of the first feed. Exports are at least once."""
        client = await Client.connect(self.remote.port, "SUB replay 1\r\n")
        consumer = {"stream_name": "S", "config": {"deliver_subject": "replay", "ack_policy": "none"}}
        client.writer.write(publish("$JS.API.CONSUMER.CREATE.S", json.dumps(consumer), "ignored"))
        missing = set(range(1, self.counts["sent on each feed"] + 1))
        with contextlib.suppress(TimeoutError):
            while missing:
                missing.discard(int((await asyncio.wait_for(client.receive(), PATIENCE_S))[1]))
                self.counts["exports stored"] += 1
        assert not missing, f"{len(missing)} exports were lost"

    async def run(self) -> None:
        admin = await Client.connect(self.remote.port)
        await admin.request("$JS.API.STREAM.CREATE.S", json.dumps({"name": "S", "subjects": ["count.0"]}), "made")
        async with asyncio.TaskGroup() as group:
            followers = []
            for feed in itertools.islice(itertools.cycle(range(FEEDS)), SUBSCRIBERS):
                client = await Client.connect(self.server.port, f"SUB feed.{feed}.* 1\r\nSUB count.{feed} 2\r\n")
                followers.append(group.create_task(self.follow(client)))
            await asyncio.gather(
                *(self.feed(), self.stall(), self.reload(), self.restart_remote(), self.run_short()),
                *(self.watch_memory(), *map(self.ask, range(REQUESTERS)), *map(self.visit, range(VISITORS))),
            )
            await self.check_exports()
            await asyncio.sleep(2)
            for follower in followers:
                follower.cancel()

    def judge(self, status: int) -> list[str]:
        """Prints what happened, and gives what went wrong."""
        log, quarter = self.server.log(), len(self.memory_mib) // 4
        events = ["Reloaded", "Slow Consumer", "cannot write the snapshot", "being written again", "cannot accept"]
        self.counts.update({f'log lines with "{event}"': log.count(event) for event in events})
        for name, count in self.counts.items():
            print(f"{count:12,} {name}")
        warm, last = (statistics.median(self.memory_mib[start:][:quarter]) for start in (quarter, 3 * quarter))
        print(f"Resident memory was {warm:.1f} MiB in the second quarter, and {last:.1f} MiB in the last.")
        lost = 2 * SUBSCRIBERS * self.counts["sent on each feed"] - self.counts["delivered"]
        faults = {f"{lost} deliveries were lost": lost != 0, "memory grew": last > warm * 1.05}
        faults |= {f"the server ended with status {status}": status != 0}
        faults |= {f'the log has no "{event}"': event not in log for event in events}
        return [fault for fault, has_happened in faults.items() if has_happened]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", help="a jackfield binary; without one, the release one is built")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--threads", type=int, default=1, help="the server's --threads")
    parser.add_argument("--disk", type=Path, help="a small, empty file system to fill; otherwise file size is limited")
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).total > SMALL_DISK_BYTES:
        parser.error(f"{options.disk} is over {SMALL_DISK_BYTES >> 20} MiB; mount a small tmpfs and name that")
    allow_many_files()
    with tempfile.TemporaryDirectory() as folder:
        disk = options.disk and options.disk.resolve()
        soak = Soak(find_binary(options.binary), Path(folder), disk, options.minutes * 60, options.threads)
        try:
            asyncio.run(soak.run())
        except BaseException:
            print(soak.server.log()[-4000:], file=sys.stderr)
            raise
        finally:
            status = soak.server.stop()
            soak.remote.stop()
        if faults := soak.judge(status):
            sys.exit(f"Failed: {'; '.join(faults)}")
    print("Passed")


if __name__ == "__main__":
    main()
