"""A llama-server on a loopback port."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from typing import Any


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(is_ready: Callable[[], bool], process: subprocess.Popen[Any]) -> None:
    deadline = time.monotonic() + 120
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args!r} never became ready")
        time.sleep(0.05)


@dataclass
class Server:
    port: int
    pid: int

    @contextmanager
    def request(self, route: str, body: object = None) -> Iterator[HTTPResponse]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request("POST" if body else "GET", route, json.dumps(body) if body else None)
            with connection.getresponse() as response:
                yield response

    def ask(self, route: str, body: object = None) -> Any:
        with self.request(route, body) as response:
            return json.load(response)

    def is_healthy(self) -> bool:
        try:
            return bool(self.ask("/health").get("status") == "ok")
        except ConnectionRefusedError:
            return False


@contextmanager
def started(command: Sequence[object], environment: Mapping[str, str]) -> Iterator[Server]:
    port = free_port()
    words = [str(word) for word in (*command, "--host", "127.0.0.1", "--port", port)]
    with subprocess.Popen(words, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(port, process.pid)
            wait_until(server.is_healthy, process)
            yield server
        finally:
            process.kill()
