"""The ways from a client to a broker: direct, or through one of the proxies."""

import contextlib
import ctypes
import re
import resource
import shutil
import time
from pathlib import Path

from figures import DIRECT, HAPROXY, NGINX, OURS
from harness.proxy import Proxy
from harness.system import HOST, free_port, is_listening, spawn, unique, wait_until
from load import Failure

HAPROXY_CONFIG = """\
global
    nbthread 1
defaults
    mode tcp
    timeout connect 5s
    timeout client 10m
    timeout server 10m
listen amqp
    bind {host}:{port} {listener_tls}
    server broker {host}:{upstream} {upstream_tls}
"""
HAPROXY_TLS = {"listener_tls": "ssl crt {pem}",
               "upstream_tls": "ssl verify required ca-file {ca} verifyhost localhost"}

NGINX_CONFIG = """\
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
daemon off;
master_process off;
pid {folder}/pid;
events {{ worker_connections 12000; }}
stream {{
    server {{
        proxy_pass {host}:{upstream};
        proxy_buffer_size 256k;
        listen {host}:{port} {listener_tls};
        {upstream_tls}
    }}
}}
"""
NGINX_TLS = {
    "listener_tls": "ssl; ssl_protocols TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem}",
    "upstream_tls": "proxy_ssl on; proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; "
                    "proxy_ssl_name localhost; proxy_ssl_trusted_certificate {ca};"}

PEERS = {HAPROXY: (["/usr/sbin/haproxy", "-db", "-f"], HAPROXY_CONFIG, HAPROXY_TLS),
         NGINX: (["/usr/sbin/nginx", "-e", "stderr", "-c"], NGINX_CONFIG, NGINX_TLS)}


class Server:
    """Another project's program, with the part of Proxy's interface that Route needs."""

    def __init__(self, folder, port, command):
        self.folder, self.port, self._command = folder, port, command
        self.process = None

    @property
    def pid(self):
        return self.process.pid

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = spawn(self._command, cwd=self.folder, stdout=log, stderr=log)
        wait_until(self._is_ready, f"{self._command[0]} to listen")
        return self

    def close(self):
        self.process.terminate()
        self.process.wait()

    def _is_ready(self):
        if self.process.poll() is not None:
            raise Failure(f"{self._command[0]} exited:\n{(self.folder / 'log').read_text()}")
        return is_listening(self.port)


class Route:
    def __init__(self, port, server=None):
        self.port, self.server = port, server
        self._cpu_at_exit = None

    def cpu_seconds(self):
        """The scheduler's count, for all threads, in user space and in the kernel."""
        if self._cpu_at_exit is not None:
            return self._cpu_at_exit
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.server.pid, ctypes.byref(clock)):
            raise Failure(f"process {self.server.pid} has gone")
        return time.clock_gettime(clock.value)

    def anonymous_bytes(self):
        memory = Path(f"/proc/{self.server.pid}/smaps_rollup").read_text()
        return 1024 * int(re.search(r"^Anonymous:\s+(\d+) kB", memory, re.MULTILINE)[1])

    def close(self):
        before = _cpu_of_ended_children()
        self.server.close()
        self._cpu_at_exit = _cpu_of_ended_children() - before


def _cpu_of_ended_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _peer(name, folder, upstream, tls):
    command, config, tls_lines = PEERS[name]
    port = free_port()
    lines = {key: line.format(pem=tls.pem, ca=tls.ca) if tls else ""
             for key, line in tls_lines.items()}
    (folder / "config").write_text(
        config.format(host=HOST, port=port, upstream=upstream, folder=folder, **lines))
    return Server(folder, port, [*command, folder / "config"])


def _ours(folder, upstream, tls, settings):
    url = f"amqps://localhost:{upstream}" if tls else f"amqp://{HOST}:{upstream}"
    if tls:
        settings = {"tls_cert": tls.pem, "tls_key": tls.pem, "upstream_ca": tls.ca, **settings}
    return Proxy(folder, url, drain_timeout=None, **settings)


@contextlib.contextmanager
def open_route(bench, name, upstream, tls=None, **settings):
    """A new process, with a new store unless `settings`, which are amqp-dedup's, name one."""
    if name == DIRECT:
        yield Route(upstream)
        return
    folder = bench.folder / unique(name)
    folder.mkdir()
    server = (_ours(folder, upstream, tls, settings) if name == OURS
              else _peer(name, folder, upstream, tls))
    route = Route(server.port, server)
    try:
        server.start()
        with bench.watch(name, server.pid):
            yield route
    finally:
        route.close()
    shutil.rmtree(folder)
