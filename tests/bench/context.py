"""What the cases of one run share: its settings, and servers that start on first use."""

import contextlib
import functools
import re
import signal
import time
from pathlib import Path
from typing import NamedTuple

from harness.broker import Broker
from harness.certificates import Authority
from harness.direct import Direct
from harness.system import HOST, free_port, spawn
from routes import Server


class Tls(NamedTuple):
    pem: Path  # a certificate for localhost, with its key
    ca: Path


class Bench:
    def __init__(self, arguments, folder):
        self.build, self.seconds, self.smoke = arguments.build, arguments.seconds, arguments.smoke
        self.hold = arguments.hold
        self.judges_speed = not (arguments.smoke or arguments.hold)
        self.folder = Path(folder)
        self.rabbitmq_version = None
        self._arguments = arguments
        self._servers = contextlib.ExitStack()

    def close(self):
        self._servers.close()

    def repeats(self, has_target=True):
        return self._arguments.repeats or (5 if has_target else 3)

    def interleave(self, names, has_target=True):
        """Each name once a repeat, in a rotating order, so that drift falls on all alike."""
        if self.hold:
            names = [self.hold]
        for repeat in range(self.repeats(has_target)):
            first = repeat % len(names)
            yield from [*names[first:], *names[:first]]

    def wait_for_sync(self):
        """The store's fsync comes up to a second after a write."""
        time.sleep(0 if self.smoke else 1.2)

    def scaled(self, count):
        return count // 500 if self.smoke else count

    @contextlib.contextmanager
    def watch(self, name, pid):
        """Lets a profiler at the process that --hold names."""
        if name != self.hold:
            yield
            return
        print(f"{name} is running as pid {pid}", flush=True)
        if not self._arguments.perf:
            yield
            return
        perf = spawn(["perf", "record", "-p", pid,
                      "-o", self._arguments.perf])
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()

    @functools.cached_property
    def tls(self):
        authority = Authority(self.folder / "tls")
        identity = authority.issue("server")
        pem = authority.folder / "both.pem"
        pem.write_text(identity.cert.read_text() + identity.key.read_text())
        return Tls(pem, authority.cert)

    @functools.cached_property
    def rabbitmq(self):
        broker = self._servers.enter_context(Broker.create(self.folder / "rabbitmq"))
        self.rabbitmq_version = re.search(r"Starting RabbitMQ (\S+)", broker.log)[1]
        return broker

    @contextlib.contextmanager
    def rabbitmq_admin(self):
        with contextlib.closing(Direct(self.rabbitmq.port)) as admin:
            yield admin

    @contextlib.contextmanager
    def redis(self):
        """Yields the port of an empty Redis that writes nothing to disk."""
        port = free_port()
        command = ["redis-server", "--bind", HOST, "--port", port, "--save", ""]
        with contextlib.closing(Server(self.folder, port, command).start()):
            yield port
