"""Servers that misbehave below AMQP, and what a proxy's process holds."""

import contextlib
import os
import socket
import ssl
from pathlib import Path

from harness import frames
from harness.raw import RawClient
from harness.system import HOST, PATIENCE, free_port


class Unattended:
    """A port whose connections the kernel completes, and which only the test accepts."""

    def __init__(self, cleanup, backlog=16):
        self.port = free_port()
        self.url = f"amqp://{HOST}:{self.port}"
        self._cleanup = cleanup
        self._listener = cleanup.enter_context(
            socket.create_server((HOST, self.port), backlog=backlog))
        self._listener.settimeout(PATIENCE)

    def accept(self):
        accepted = self._cleanup.enter_context(self._listener.accept()[0])
        accepted.settimeout(PATIENCE)
        return accepted


def black_hole(cleanup):
    """A port that ignores connection attempts, as a dead host does: its backlog is full."""
    server = Unattended(cleanup, backlog=0)
    cleanup.enter_context(socket.create_connection((HOST, server.port)))
    return server


def read_to_end(connected):
    received = bytearray()
    with contextlib.suppress(ConnectionResetError):
        while chunk := connected.recv(1 << 18):
            received += chunk
    return bytes(received)


def answer_to(server, data=frames.PROTOCOL_HEADER):
    """Everything that a server sends before it closes."""
    with socket.create_connection((HOST, server.port), PATIENCE) as client:
        with contextlib.suppress(ConnectionError):
            client.sendall(data)
        return read_to_end(client)


def client_tls(authority, identity=None):
    context = ssl.create_default_context(cafile=authority.cert)
    if identity:
        context.load_cert_chain(*identity)
    return context


def server_tls(identity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*identity)
    return context


def dial(cleanup, server, tls=None):
    """A RawClient that has yet to log in."""
    client = RawClient(server.port, tls)
    cleanup.callback(client.abort)
    return client


def descriptors(proxy):
    return len(os.listdir(f"/proc/{proxy.pid}/fd"))


def sockets_to(proxy, port):
    """The rows of /proc/net/tcp for the proxy's own sockets that have `port` at either end."""
    links = set()
    for descriptor in Path(f"/proc/{proxy.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(descriptor))
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    listening = "0A"
    return [row for row in rows if f"socket:[{row[9]}]" in links and row[3] != listening
            and f"{port:04X}" in (row[1][-4:], row[2][-4:])]


def cpu_seconds(proxy):
    fields = Path(f"/proc/{proxy.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def complaints(proxy):
    """The log's warnings and errors."""
    return [line for line in proxy.log.splitlines() if line.split()[1] in ("warning", "error")]
