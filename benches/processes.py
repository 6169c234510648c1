"""What the soak and the growth benchmark share: the binary, and servers that they start. It needs Linux."""

import atexit
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

CONNECT = b'CONNECT {"verbose":false}\r\n'
PATIENCE_S = 60.0


def find_binary(given: str | None) -> str:
    """The binary that was named, or else a release one that is built now."""
    if given:
        return str(Path(given).resolve())
    root = Path(__file__).resolve().parent.parent
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=root, check=True)
    return str(root / os.environ.get("CARGO_TARGET_DIR", "target") / "release/jackfield")


def allow_many_files() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def publish(subject: str, payload: object, reply: str = "") -> bytes:
    text = str(payload)
    return f"PUB {subject} {reply + ' ' if reply else ''}{len(text)}\r\n{text}\r\n".encode()


class Server:
    """jackfield or nats-server, ready for clients on loopback."""

    def __init__(self, command: list[str], folder: Path, port: int = -1) -> None:
        self._log = folder / f"{Path(command[0]).name}.log"
        # Debian puts nats-server in /usr/sbin.
        environment = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        address = ["-a", "127.0.0.1", "-p", str(port)]
        self.process = subprocess.Popen(command + address, cwd=folder, env=environment, stderr=subprocess.PIPE)
        atexit.register(self.process.kill)
        # A pipe, so that a limit on the server's files does not reach its log.
        with self._log.open("wb") as log:
            self._scribe = subprocess.Popen(["cat"], stdin=self.process.stderr, stdout=log)
        deadline = time.monotonic() + PATIENCE_S
        while "Server is ready" not in self.log():
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{self.log()}")
            time.sleep(0.02)
        self.port = self.port_for("client connections")

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def port_for(self, listener: str) -> int:
        return int(re.findall(rf"Listening for {listener}.*:(\d+)", self.log())[0])

    def status_mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def cpu_s(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def stop(self) -> int:
        self.process.terminate()
        status = self.process.wait(PATIENCE_S)
        self._scribe.wait()
        return status
