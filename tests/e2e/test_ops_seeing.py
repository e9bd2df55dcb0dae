"""The log, the metrics and the HTTP port."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from pika import spec

from harness.system import HOST, PATIENCE, free_port, unique


def exchange_http(proxy, request):
    with socket.create_connection((HOST, proxy.metrics_port), PATIENCE) as link:
        link.sendall(request)
        return link.makefile("rb").read()


def publish_all(client, queue, message_ids):
    for message_id in message_ids:
        client.publish(queue, b"secret body", message_id=message_id)
    assert set(client.outcomes()) == {"ack"}


def assert_clean_under_promtool(page):
    result = subprocess.run(["promtool", "check", "metrics"], input=page, text=True,
                            capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")
    series = [line.rsplit(" ", 1)[0] for line in page.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))


def test_drops_are_logged_as_json_at_a_limited_rate(broker, start_proxy, connect, queue):
    proxy = start_proxy(log_format="json", upstream=f"amqp://u:hunter2@{HOST}:{broker.port}")
    began = time.monotonic()
    publish_all(connect(proxy), queue, [b'a"\n\xff'] * 1000)
    allowed = 21 + time.monotonic() - began
    proxy.stop()
    lines = [json.loads(line) for line in proxy.log.splitlines()]
    drops = [line for line in lines if line["message"] == "dropped a duplicate"]
    assert 20 <= len(drops) <= allowed
    assert (drops[0]["id"], drops[0]["routing_key"]) == ('a"\\x0a\\xff', queue)
    assert "hunter2" not in proxy.log and "secret body" not in proxy.log


def test_the_log_level(start_proxy, connect, queue):
    proxy = start_proxy(log_level="warning")
    publish_all(connect(proxy), queue, "aa")
    assert proxy.log == ""


def test_a_fault_gets_one_line(proxy, connect):
    client = connect(proxy)
    address = "%s:%d" % client.socket.getsockname()
    client.send_bytes(b"\x01\x00\x01\x00\x00\x00\x04\x00\x3c\x00\x28!")
    client.expect(spec.Connection.Close)
    [line] = [line for line in proxy.log.splitlines() if " warning " in line]
    assert line.endswith(f'client="{address}" fault="malformed"')
    assert proxy.metric("faults_total", cause="malformed") == 1


def test_one_warning_when_no_publish_has_an_id(start_proxy, connect, queue):
    idless, mixed = start_proxy(), start_proxy()
    publish_all(connect(mixed), queue, ["a"] + [None] * 200)
    client = connect(idless)
    publish_all(client, queue, [None] * 200)
    idless.wait_for_log("no ids in")
    publish_all(client, queue, [None] * 200)
    time.sleep(1.2)
    assert idless.log.count("no ids in") == 1
    assert "no ids" not in mixed.log


@pytest.mark.parametrize("trouble", ["closed", "unread", "abandoned"])
def test_standard_error_cannot_stop_it(start_proxy, connect, direct, queue, tmp_path, cleanup,
                                       trouble):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    ends = cleanup.enter_context(open(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "wb", 0))
    while ends.write(b"x" * 4096):
        pass
    redirect = "<&- >&- 2>&-" if trouble == "closed" else f"2>{fifo}"
    proxy = start_proxy(wrapper=["sh", "-c", f'exec "$0" "$@" {redirect}'])
    if trouble == "abandoned":
        ends.close()
    publish_all(connect(proxy), queue, "a" * 50)
    publish_all(connect(proxy.restart() if trouble == "closed" else proxy), queue, "a")
    assert len(direct.bodies(queue)) == 1


def test_metrics_are_clean_with_any_bytes_in_a_name(start_replica, connect, direct, queue):
    proxy = start_replica(consume_queues=queue)
    assert_clean_under_promtool(proxy.get("/metrics")[1])
    stem = unique().encode()
    for ending in (b'"} 1', b"\\", b"\\xff", b"\xff", b"\xfe", b"\0", b"\x1b", "é".encode()):
        client = connect(proxy)
        client.publish("key", exchange=stem + ending, message_id="a")
        client.expect((spec.Channel.Close, spec.Connection.Close))
    client = connect(proxy)
    publish_all(client, queue, ["private-id"] * 2)
    client.get(queue, no_ack=True)
    page = proxy.get("/metrics")[1]
    assert_clean_under_promtool(page)
    assert page.count(f'_dropped_total{{vhost="/",exchange="{stem.decode()}') == 8
    assert "private-id" not in page
    assert proxy.metric("dropped_bytes_total") == len(b"secret body")


def test_exchanges_past_the_cap_are_added_up(proxy, connect):
    for index in range(1, 521):
        if index % 130 == 1:
            client = connect(proxy, confirm=False)
        client.open_channel(index + 1)
        client.publish("key", channel=index + 1, exchange=f"missing-{index}")
        client.expect(spec.Channel.Close)
    assert_clean_under_promtool(proxy.get("/metrics")[1])
    assert proxy.metric("forwarded_total") == 520
    assert proxy.metric("forwarded_total", overflow="true") == 20


def test_the_histogram_shows_how_late_a_duplicate_came(proxy, connect, queue):
    client = connect(proxy)
    began = time.monotonic()
    publish_all(client, queue, "a")
    time.sleep(0.3)
    publish_all(client, queue, "aa")
    assert 2 * 0.29 <= proxy.metric("duplicate_age_seconds_sum") <= 2 * (
        time.monotonic() - began + 0.2)
    buckets = [proxy.metric("duplicate_age_seconds_bucket", le=bound) for bound in ("0.1", "60")]
    assert buckets == [0, 2]


@pytest.mark.parametrize("sent, status", [
    (b"GET /healthz?probe=1 HTTP/1.0\r\n\r\n", 200),
    (b"GET /drops HTTP/1.1\r\n\r\n", 404),
    (b"POST /metrics HTTP/1.1\r\nContent-Length: 50000\r\n\r\n" + b"x" * 50000, 405),
    (b"GET\r\n\r\n", 400),
    (b"\r\n\r\n", 400),
    (b"GET / HTTP/1.1\r\nCookie: " + b"x" * 50000, 431)], ids=range(6))
def test_http_statuses(proxy, sent, status):
    assert exchange_http(proxy, sent).startswith(b"HTTP/1.1 %d " % status)


def test_head_has_no_body(proxy):
    assert exchange_http(proxy, b"HEAD /metrics HTTP/1.1\r\n\r\n").endswith(b"close\r\n\r\n")


def test_idle_http_connections_cannot_lock_a_probe_out(proxy, cleanup):
    links = []
    for _ in range(40):
        links.append(cleanup.enter_context(
            socket.create_connection((HOST, proxy.metrics_port), PATIENCE)))
        assert proxy.get("/healthz") == (200, "ok\n")
    assert links[0].recv(1) == b""
    assert len(os.listdir(f"/proc/{proxy.pid}/fd")) < 32 + 20


def test_a_metrics_port_in_use_stops_the_start(proxy, start_proxy):
    with pytest.raises(AssertionError, match=r"(?s)exited with 1.*--metrics.*in use"):
        start_proxy(metrics=f"{HOST}:{proxy.metrics_port}")


def test_readiness_does_not_depend_on_the_broker(start_proxy):
    assert start_proxy(upstream=f"amqp://{HOST}:{free_port()}").get("/readyz") == (200, "ok\n")


def test_a_second_ctrl_c_cuts_the_drain_short(start_proxy, connect, queue):
    proxy = start_proxy(drain_timeout="1h")
    client = connect(proxy)
    proxy.signal(signal.SIGINT)
    proxy.wait_for_log("stopping")
    assert (proxy.get("/readyz")[0], proxy.get("/healthz")[0]) == (503, 200)
    publish_all(client, queue, "a")
    proxy.signal(signal.SIGINT)
    assert proxy.wait() == 0


def test_an_idle_proxy_is_small_and_seldom_wakes(proxy):
    def status(field):
        return int(re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{proxy.pid}/status").read_text(),
                             re.MULTILINE)[1])

    wakes, began = status("voluntary_ctxt_switches"), time.monotonic()
    time.sleep(1)
    assert status("voluntary_ctxt_switches") - wakes < 10 * (time.monotonic() - began)
    assert status("RssAnon") < (64 if proxy.sanitized else 4) * 1024
