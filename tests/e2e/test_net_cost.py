"""What the data path asks of the kernel, counted rather than timed."""

import collections
import re
import time
from pathlib import Path

import pytest

from harness.system import wait_until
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
    # As a wrapper, because attaching takes root. LeakSanitizer can't run under a tracer.
    trace = tmp_path / "trace"
    proxy = start_proxy(**options, wrapper=["strace", "-D", "-s0", "-o", trace],
                        env={"ASAN_OPTIONS": "detect_leaks=0"})
    client = dial(cleanup, proxy, client_tls(broker.authority) if tls else None)
    client.login().open_channel(confirm=True).publish_confirmed(queue)

    def position():
        """The length of the trace, once the proxy is back waiting for events."""
        return len(wait_until(lambda: re.fullmatch(r"(?s).*\nepoll_p?wait\([^=]*",
                                                   trace.read_text()))[0])

    start = position()
    for _ in range(ROUND_TRIPS):
        assert client.publish_confirmed(queue, bytes(256)) == "ack"
    end = position()

    calls = collections.Counter(re.findall(r"\n(\w+)\(", trace.read_text()[start:end]))
    assert calls.pop("recvfrom") == 2 * ROUND_TRIPS
    assert calls.pop("sendto", 0) + calls.pop("sendmsg", 0) == 2 * ROUND_TRIPS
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
