"""A pod's network: a namespace that has only loopback, with a cluster's kind of DNS.

Settings run in it as they are written, fixed ports and 0.0.0.0 included, and nothing but the relays
made here leads in or out.
"""

import os
import subprocess
from pathlib import Path

from harness.system import HOST, free_port, unique, wait_until
from rig.commands import background, output

POD_ADDRESS = "127.0.0.2"  # a server bound to 127.0.0.1 can't be reached here, as in a real pod
SERVICE_ADDRESS = "127.0.0.10"
NAMESERVER = "127.0.0.53"
DOMAIN = "shop.svc.cluster.local"


class Network:
    """`services` maps a (name, port) inside to a loopback port outside."""

    def __init__(self, folder, cleanup, services):
        self._folder, self._cleanup = folder, cleanup
        holder = self._start("unshare", "--net", "sleep", "infinity")
        self._pid, self.path = holder.pid, f"/proc/{holder.pid}/ns/net"
        wait_until(lambda: os.readlink(self.path) != os.readlink("/proc/self/ns/net"))
        self.enter = ["nsenter", f"--net={self.path}"]
        output(*self.enter, "ip", "link", "set", "lo", "up")

        self.resolv_conf = folder / unique("resolv.conf")
        self.resolv_conf.write_text(f"search {DOMAIN} svc.cluster.local cluster.local\n"
                                    f"nameserver {NAMESERVER}\noptions ndots:5\n")
        self._start(*self.enter, "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null",
                    "--no-resolv", "--no-hosts", "--local=/#/", "--bind-interfaces",
                    f"--listen-address={NAMESERVER}",
                    *(f"--host-record={name}.{DOMAIN},{SERVICE_ADDRESS}" for name, _ in services))
        self.wait_for_port(53)
        for (_, port), outside in services.items():
            self._relay(self.enter, SERVICE_ADDRESS, port, [], f"{HOST}:{outside}")

    def expose(self, address, port):
        """Returns a loopback port outside that leads to this address inside."""
        outside = free_port()
        self._relay([], HOST, outside, self.enter, f"{address}:{port}")
        return outside

    def wait_for_port(self, port):
        _wait_for_listener(self._pid, port)

    def _relay(self, listening_side, address, port, target_side, target):
        """A Unix socket is a file, so it crosses between namespaces."""
        bridge = self._folder / unique("relay")
        self._start(*target_side, "socat", f"UNIX-LISTEN:{bridge},fork", f"TCP:{target},nodelay")
        wait_until(bridge.exists)
        self._start(*listening_side, "socat", f"TCP-LISTEN:{port},bind={address},fork,nodelay",
                    f"UNIX-CONNECT:{bridge}")
        _wait_for_listener(self._pid if listening_side else os.getpid(), port)

    def _start(self, *command):
        return self._cleanup.enter_context(background(*command, stderr=subprocess.DEVNULL))


def _wait_for_listener(pid, port):
    table = Path(f"/proc/{pid}/net/tcp")
    wait_until(lambda: f":{port:04X} 00000000:0000 0A" in table.read_text(), f"port {port}")
