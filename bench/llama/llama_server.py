"""A llama-server on a loopback port."""

import json
import re
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from ggml_programs import environment


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(is_ready, process):
    deadline = time.monotonic() + 120
    while not is_ready():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


@dataclass
class Server:
    port: int
    pid: int

    @contextmanager
    def request(self, route, body=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request("POST" if body else "GET", route, body and json.dumps(body))
            with connection.getresponse() as response:
                yield response

    def ask(self, route, body=None):
        with self.request(route, body) as response:
            return json.load(response)

    def is_healthy(self):
        try:
            return self.ask("/health").get("status") == "ok"
        except ConnectionRefusedError:
            return False

    def locked_kib(self):
        return int(re.search(r"VmLck:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])


@contextmanager
def serving(programs, path, *options, plugin=True, **settings):
    port = free_port()
    command = [programs.bin / "llama-server", "-m", path, "--host", "127.0.0.1", "--port", port]
    with subprocess.Popen(
        [*map(str, [*command, "--parallel", 4, *options])],
        env=environment(programs.trace if plugin else None, **settings),
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            server = Server(port, process.pid)
            wait_until(server.is_healthy, process)
            yield server
        finally:
            process.kill()
