"""What the proxy costs while it waits, alone or with many connections, and a full scrape."""

import collections
import time

import load
from figures import HAPROXY, NGINX, OURS, Figure
from routes import open_route

CONNECTIONS = 5000
BUSY_FIRST = 1 << 31  # keeps the busy connection's message numbers apart from the crowd's
EXCHANGES = 20000


def _share_of_a_core(route, seconds):
    before, start = route.cpu_seconds(), time.monotonic()
    time.sleep(seconds)
    return (route.cpu_seconds() - before) / (time.monotonic() - start)


def idle(bench):
    memory, cpu = collections.defaultdict(list), collections.defaultdict(list)
    for name in bench.interleave([HAPROXY, OURS], has_target=False):
        with load.start(bench, "broker") as broker, \
                open_route(bench, name, broker.report()["port"]) as route, \
                load.start(bench, "crowd", port=route.port) as client:
            client.report()
            bench.wait_for_sync()
            cpu[name].append(_share_of_a_core(route, bench.seconds * 2))
            memory[name].append(route.anonymous_bytes())
    return [Figure("Idle: anonymous memory", "B", memory, target=("under", 4e6)),
            Figure("Idle: share of a core", "cores", cpu, target=("under", 0.001))]


def _crowd_sample(bench, name, count):
    with load.start(bench, "broker") as broker, \
            open_route(bench, name, broker.report()["port"]) as route:
        empty = route.anonymous_bytes()
        with load.start(bench, "crowd", port=route.port, connections=count) as crowd:
            crowd.report()
            bench.wait_for_sync()
            sample = {"cpu": _share_of_a_core(route, bench.seconds),
                      "memory": (route.anonymous_bytes() - empty) / count}
            with load.start(bench, "publish", bench.seconds * 1.3, port=route.port,
                            first=BUSY_FIRST) as busy:
                time.sleep(bench.seconds * 0.1)
                sample |= crowd.ask()
                sent = collections.Counter(crowd.report()) + collections.Counter(busy.report())
        load.check(sent, broker.ask(), deduplicated=name == OURS)
    return sample


def connections(bench):
    count = bench.scaled(CONNECTIONS)
    samples = collections.defaultdict(lambda: collections.defaultdict(list))
    for name in bench.interleave([HAPROXY, NGINX, OURS], has_target=False):
        for key, value in _crowd_sample(bench, name, count).items():
            samples[key][name].append(value)
    quiet, busy = f"{count:,} idle connections", f"One busy connection among {count:,}"
    return [
        Figure(f"{quiet}: memory for each", "B", samples["memory"], target=("at most", 8000)),
        Figure(f"{quiet}: share of a core", "cores", samples["cpu"]),
        Figure(f"{busy}: the others' median wait", "s", samples["median"]),
        Figure(f"{busy}: their 99th percentile", "s", samples["p99"]),
        Figure(f"{busy}: their longest wait", "s", samples["longest"], target=("at most", 0.05)),
    ]


def scrape(bench):
    waits, sizes = [], []
    with load.start(bench, "broker") as broker, \
            open_route(bench, OURS, broker.report()["port"]) as route:
        exchanges_used = 0
        while exchanges_used < EXCHANGES:
            sent = load.start(bench, "publish", 0.1, port=route.port, exchanges=EXCHANGES,
                              repeat_every=2, reach=1, first=exchanges_used).finish()
            load.check(sent, broker.ask(), deduplicated=True)
            exchanges_used += sent["unique"]
        series = sum(name == "dropped_total" for name, _, _ in route.server.samples())
        if not 1 < series < EXCHANGES:
            raise load.Failure(f"{EXCHANGES} exchanges gave {series} series: no cap was reached")
        for _ in range(10 * bench.repeats()):
            start = time.monotonic()
            sizes.append(len(route.server.get("/metrics")[1]))
            waits.append(time.monotonic() - start)
    return [Figure("A scrape with the label cap full: time", "s", {OURS: waits}),
            Figure("A scrape with the label cap full: size", "B", {OURS: sizes})]
