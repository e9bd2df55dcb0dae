"""What the data path asks of the kernel, counted rather than timed."""

import collections
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.system import spawn, wait_until
from net_harness.sockets import client_tls, dial

ROUND_TRIPS = 200


def status(proxy, field):
    return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{proxy.pid}/status").read_text(),
                         re.MULTILINE)[1])


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_publish_and_its_confirm_cost_one_read_and_one_write_each(broker, start_proxy, cleanup,
                                                                    queue, tmp_path, tls):
    options = {}
    if tls:
        cert, key = broker.authority.issue("proxy", folder=tmp_path)
        options = {"tls_cert": cert, "tls_key": key, "upstream": broker.tls_url,
                   "upstream_ca": broker.authority.cert}
    proxy = start_proxy(**options)
    client = dial(cleanup, proxy, client_tls(broker.authority) if tls else None)
    client.login().open_channel(confirm=True).publish_confirmed(queue)

    trace = tmp_path / "trace"
    tracer = cleanup.enter_context(spawn(["strace", "-o", trace, "-p", proxy.pid],
                                         stderr=subprocess.DEVNULL))
    cleanup.callback(tracer.kill)
    wait_until(lambda: trace.exists() and "epoll" in trace.read_text(), "strace to attach")
    for _ in range(ROUND_TRIPS):
        assert client.publish_confirmed(queue, bytes(256)) == "ack"
    client.sync()
    tracer.send_signal(signal.SIGINT)
    tracer.wait()

    calls = collections.Counter(re.findall(r"^(\w+)\(", trace.read_text(), re.MULTILINE))
    assert calls.pop("recvfrom") == 2 * (ROUND_TRIPS + 1)
    assert calls.pop("sendto", 0) + calls.pop("sendmsg", 0) == 2 * (ROUND_TRIPS + 1)
    others = {name: count for name, count in calls.items() if not name.startswith("epoll_")}
    assert calls["epoll_ctl"] == 0 and sum(others.values()) < ROUND_TRIPS / 4, calls


def test_an_idle_proxy_seldom_wakes(proxy, connect):
    for _ in range(20):
        connect(proxy)
    time.sleep(1.5)  # a connection gives back its spare memory a second after its last frame
    before, start = status(proxy, "voluntary_ctxt_switches"), time.monotonic()
    time.sleep(2)
    wakes = status(proxy, "voluntary_ctxt_switches") - before
    assert wakes < 8 * (time.monotonic() - start)
