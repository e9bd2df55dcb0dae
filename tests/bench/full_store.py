"""The proxy on a store that is full, so that each new id also pushes an old one out."""

import collections
import concurrent.futures
import contextlib
import itertools
import shutil
import time

import harness.proxy
import load
from figures import CPU, HAPROXY, OURS, Figure
from harness.system import is_listening, unique
from routes import open_route

TEN_MILLION = 10_000_000


def _name(count):
    return f"{count / 1e6:g} million ids"


@contextlib.contextmanager
def _store_bench(bench, action, count):
    folder = bench.folder / unique("store")
    program = bench.build / "tests/unit/store/store-bench"
    yield folder, load.Program([program, action, folder, count]).finish()
    shutil.rmtree(folder)


def _longest_pauses(bench, count, repeats):
    pauses = collections.defaultdict(list)
    for _ in range(repeats):
        with _store_bench(bench, "run", count) as (_, report):
            pauses["wall"].append(report["longest_pause_ms"] / 1000)
            pauses["busy"].append(report["longest_pause_cpu_ms"] / 1000)
    return pauses


class Rig:
    """A stand-in broker and a route to it, both of which last through the repeats."""

    def __init__(self, bench, broker, route, count):
        self.bench, self.broker, self.route, self.count = bench, broker, route, count
        self.samples = collections.defaultdict(list)
        self._firsts = itertools.count(1 << 32, 1 << 32)

    def publish(self, **options):
        """Returns the number of the run's first message, and how many were sent."""
        first = next(self._firsts)
        sent = load.start(self.bench, "publish", port=self.route.port, first=first,
                          **options).finish()
        load.check(sent, self.broker.ask(), deduplicated=bool(self.count))
        return first, sent["sent"]

    def sample_load(self):
        before = self.route.cpu_seconds()
        # A duplicate must not reach back to an id that a small store has pushed out.
        _, sent = self.publish(reach=self.bench.scaled(100_000))
        if self.count:
            self.bench.wait_for_sync()
            self._sample_size()
        self.samples["cpu"].append((self.route.cpu_seconds() - before) / sent)

    def sample_restarts(self):
        """From the start of the process after a kill -9, to a client's first confirm."""
        proxy = self.route.server
        self._confirm_one()
        for _ in range(self.bench.repeats(has_target=False)):
            proxy.kill()
            with concurrent.futures.ThreadPoolExecutor() as threads:
                start, starting = time.monotonic(), threads.submit(proxy.start)
                while not is_listening(proxy.port) and not starting.done():
                    time.sleep(0.002)
                self.samples["restart"].append(self._confirm_one() - start)
                starting.result()
            self.ids_held()
        if (census := self.broker.ask())["arrived"] != 1:
            raise load.Failure(f"an id did not outlast the restarts: {census}")

    def ids_held(self):
        held = self.route.server.metric("ids")
        if held < 0.9 * self.count:
            raise load.Failure(f"the store holds {held:g} ids of {self.count}")
        return held

    def _confirm_one(self):
        with load.start(self.bench, "crowd", port=self.route.port) as client:
            client.report()
            return time.monotonic()

    def _sample_size(self):
        held = self.ids_held()
        disk = sum(512 * file.stat().st_blocks for file in self.route.server.store.iterdir())
        self.samples["memory"].append(self.route.anonymous_bytes() / held)
        self.samples["disk"].append(disk / held)


@contextlib.contextmanager
def _rig(bench, count):
    """amqp-dedup with `count` ids, or HAProxy for none."""
    with contextlib.ExitStack() as stack:
        settings, filling = {}, None
        if count:
            store, filling = stack.enter_context(_store_bench(bench, "fill", count))
            settings = {"store": store, "max_ids": count, "window": "1h"}
        broker = stack.enter_context(load.start(bench, "broker"))
        route = stack.enter_context(
            open_route(bench, OURS if count else HAPROXY, broker.report()["port"], **settings))
        rig = Rig(bench, broker, route, count)
        if filling:
            rig.samples["grown"].append(filling["memory_bytes_per_id"])
        yield rig


def _measure(bench, count, peer_count, targets):
    count, peer_count = bench.scaled(count), bench.scaled(peer_count)
    peer = _name(peer_count) if peer_count else HAPROXY
    with _rig(bench, peer_count) as other, _rig(bench, count) as rig:
        if not bench.hold:
            rig.sample_restarts()
        for name in bench.interleave([peer, OURS]):
            (rig if name == OURS else other).sample_load()
    if bench.hold:
        return [Figure(f"Publish 256 B, {_name(count)}", CPU, {OURS: rig.samples["cpu"]})]

    repeats = bench.repeats(has_target=False) if "wall" in targets else 1
    samples = rig.samples | _longest_pauses(bench, count, repeats)
    rows = (("memory", "anonymous memory for each", "B"),
            ("grown", "the same, for the store alone, grown from empty", "B"),
            ("disk", "disk for each", "B"),
            ("restart", "from a restart to the first confirm", "s"),
            ("wall", "longest pause of the loop", "s"), ("busy", "the same, in CPU time", "s"))
    cpu = {peer: other.samples["cpu"], OURS: samples["cpu"]}
    return [Figure(f"Publish 256 B, {_name(count)}", CPU, cpu, peer, targets.get("cpu")),
            *(Figure(f"{_name(count)}: {label}", unit, {OURS: samples[key]},
                     target=targets.get(key)) for key, label, unit in rows)]


def ten_million(bench):
    return _measure(bench, TEN_MILLION, 0, {
        "memory": ("at most", 24), "grown": ("at most", 24), "disk": ("at most", 32),
        "restart": ("at most", 1), "wall": ("at most", 0.005)})


def hundred_million(bench):
    return _measure(bench, 10 * TEN_MILLION, TEN_MILLION, {"cpu": ("at most", 1.5)})


def _time_subcommand(proxy, *arguments):
    start = time.monotonic()
    result = harness.proxy.run(*arguments, "--store", proxy.store, "--json")
    if result.returncode:
        raise load.Failure(f"{arguments[0]} exited with {result.returncode}: {result.stderr}")
    return time.monotonic() - start


def admin(bench):
    count, times = bench.scaled(TEN_MILLION), collections.defaultdict(list)
    with _rig(bench, count) as rig:
        for _ in range(bench.repeats()):
            first, _ = rig.publish(seconds=0.001)
            message_id = f"{first:036x}"
            for command in (["stats"], ["drops"], ["explain", message_id], ["forget", message_id]):
                times[command[0]].append(_time_subcommand(rig.route.server, *command))
            load.start(bench, "crowd", port=rig.route.port, first=first).finish()
            if rig.broker.ask()["arrived"] != 1:
                raise load.Failure("a forgotten id was still dropped")
    return [Figure(f"{_name(count)}: the `{command}` subcommand", "s", {OURS: samples})
            for command, samples in times.items()]
