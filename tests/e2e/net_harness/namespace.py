"""A private network with its own addresses, /etc/hosts and DNS, in which a proxy can run.

It has only a loopback device, so nothing in it can reach another machine. No root is needed.
Tests stay outside, and reach in through sockets that were made inside.
"""

import contextlib
import socket
import struct
import sys
import tempfile
import threading
from pathlib import Path

from harness.link import Pipe
from harness.proxy import Proxy
from harness.system import HOST, PATIENCE, spawn

REMOTE_V4, REMOTE_V6 = "192.0.2.1", "2001:db8::1"  # not loopback, as far as programs can tell

SET_UP = f"""
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
ip address add {REMOTE_V4}/32 dev lo
ip address add {REMOTE_V6}/128 dev lo nodad
mount --bind hosts /etc/hosts
mount --bind resolv.conf /etc/resolv.conf
exec "$@"
"""
SOCKET_MAKER = """
import socket
channel = socket.socket(fileno=0)
while request := channel.recv(2):
    with socket.socket(*request) as made:
        socket.send_fds(channel, [b"."], [made.fileno()])
"""


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


class Relay:
    """Joins each connection that `listener` accepts to one that `dial()` makes."""

    def __init__(self, listener, dial):
        self.port = listener.getsockname()[1]
        self.pipes = []
        self._listener, self._dial = listener, dial
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    self.pipes.append(Pipe(client, self._dial(), record=True))
                    self.pipes[-1].start()
                except OSError:
                    client.close()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        for pipe in self.pipes:
            pipe.cut()


class NameServer:
    """Answers from `records`, a list of addresses for each name, unless it is `silent`."""

    def __init__(self, udp):
        self.records, self.asked, self.silent = {}, [], False
        self._udp = udp
        self._udp.bind((HOST, 53))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while (packet := self._udp.recvfrom(512))[0]:
            answer = self._answer(packet[0])
            if not self.silent:
                self._udp.sendto(answer, packet[1])

    def _answer(self, query):
        labels, end = [], 12
        while size := query[end]:
            labels.append(query[end + 1:end + 1 + size].decode())
            end += 1 + size
        name, kind = ".".join(labels), int.from_bytes(query[end + 1:end + 3], "big")
        self.asked.append(name)
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        found = [socket.inet_pton(family, address) for address in self.records.get(name, [])
                 if family_of(address) == family]
        flags = 0x8180 if name in self.records else 0x8183
        return b"".join([query[:2], struct.pack(">5H", flags, 1, len(found), 0, 0),
                         query[12:end + 5],
                         *(struct.pack(">3HIH", 0xc00c, kind, 1, 3600, len(address)) + address
                           for address in found)])

    def close(self):
        with contextlib.suppress(OSError):
            self._udp.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._udp.close()


class Namespace:
    """Everything in it ends when `cleanup`, an ExitStack, unwinds."""

    def __init__(self, cleanup, hosts="", resolv_conf=f"nameserver {HOST}\n"):
        self._cleanup = cleanup
        self._lock = threading.Lock()
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="netns-")))
        (self._folder / "hosts").write_text(hosts)
        (self._folder / "resolv.conf").write_text(resolv_conf)
        self._channel, inner = socket.socketpair()
        with inner:
            self._process = spawn(["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec",
                                   SET_UP, "sh", sys.executable, "-Sc", SOCKET_MAKER],
                                  stdin=inner, cwd=self._folder)
        cleanup.callback(self._process.wait)
        cleanup.enter_context(self._channel).settimeout(PATIENCE)
        self.dns = self._own(NameServer(self.socket(socket.AF_INET, socket.SOCK_DGRAM)))

    def socket(self, family, kind=socket.SOCK_STREAM):
        with self._lock:
            self._channel.send(bytes([family, kind]))
            return socket.socket(fileno=socket.recv_fds(self._channel, 1, 1)[1][0])

    def expose(self, outside_port, host=HOST, port=5672):
        """Makes a server of the test's appear inside, at host:port."""
        listener = self.socket(family_of(host))
        listener.bind((host, port))
        listener.listen()
        return self._own(Relay(listener, lambda: socket.create_connection((HOST, outside_port))))

    def entrance(self, host, port, outside_port=0):
        """A port for the test, whose connections arrive at host:port inside, and from `host`."""
        def dial():
            with self.socket(family_of(host)) as inside:
                inside.connect((host, port))
                return inside.dup()
        return self._own(Relay(socket.create_server((HOST, outside_port)), dial))

    def start_proxy(self, upstream, listen="[::]", **options):
        """Its `port` leads to it over loopback, as does its metrics port."""
        proxy = Proxy(tempfile.mkdtemp(dir=self._folder), upstream, **options,
                      wrapper=["nsenter", "--target", self._process.pid, "--user", "--net",
                               "--mount", "--preserve-credentials"])
        for port in (proxy.port, proxy.metrics_port):
            self.entrance(HOST, port, port)
        self._cleanup.callback(lambda: print(proxy.log))
        return self._own(proxy).start(listen=f"{listen}:{proxy.port}")

    def _own(self, resource):
        return self._cleanup.enter_context(contextlib.closing(resource))
