"""Ports, child processes and polling."""

import concurrent.futures
import fcntl
import functools
import os
import random
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
HOST = "127.0.0.1"
PATIENCE = 30  # seconds: generous, so that a loaded machine is slow and not wrong

# The kernel kills a child when the thread that started it ends, so one lasting thread starts all.
_parent_thread = concurrent.futures.ThreadPoolExecutor(1)
_ports_taken = set()


def spawn(command, **options):
    """subprocess.Popen, for a child that dies with this process however that ends."""
    command = ["/usr/bin/setpriv", "--pdeathsig", "KILL", *map(str, command)]
    options.setdefault("stdin", subprocess.DEVNULL)
    return _parent_thread.submit(subprocess.Popen, command, **options).result()


@functools.cache
def _port_locks():
    return open(Path(tempfile.gettempdir(), f"amqp-dedup-ports-{os.getuid()}.lock"), "ab")


def free_port():
    """A loopback port that stays ours while its server restarts.

    It lies below the range of outgoing connections, and a lock keeps other test runs off it.
    """
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        if port in _ports_taken:
            continue
        try:
            fcntl.lockf(_port_locks(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            continue
        _ports_taken.add(port)
        return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def unique(prefix="test"):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"
