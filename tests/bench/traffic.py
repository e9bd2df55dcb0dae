"""Sends the same traffic down each route, and compares the proxies' CPU and the rates."""

import collections
import contextlib
import dataclasses

import load
from figures import CPU, DIRECT, HAPROXY, OURS, RATE, Figure
from harness.system import HOST
from routes import open_route

# A publisher with no proxy, which asks Redis about each id before it publishes.
SET_NX = "SET NX EX"


@dataclasses.dataclass
class Traffic:
    label: str
    routes: tuple = (HAPROXY, OURS)
    against: str = HAPROXY
    cpu_at_most: float = None
    rate_at_least: float = None
    load: dict = dataclasses.field(default_factory=dict)  # options of bench-load
    settings: dict = dataclasses.field(default_factory=dict)  # options of amqp-dedup
    config: str = None  # the text of amqp-dedup's --config file
    client: str = None  # a file in clients/ that publishes in place of bench-load
    deliver: bool = False
    rabbitmq: bool = False
    tls: bool = False
    shared_store: bool = False

    def __call__(self, bench):
        cpu, rates = collections.defaultdict(list), collections.defaultdict(list)
        if self.rabbitmq and not bench.smoke:
            self._sample(bench, DIRECT, seconds=1)  # the first run on a broker is slower
        # RabbitMQ's rate swings, and a JIT needs time.
        seconds = bench.seconds * (2 if self.rabbitmq or self.client else 1)
        for name in bench.interleave(self.routes, self.cpu_at_most or self.rate_at_least):
            sent, cpu_seconds = self._sample(bench, name, seconds)
            rates[name].append(sent["sent"] / sent["seconds"])
            if cpu_seconds:
                cpu[name].append(cpu_seconds / sent["sent"])
        return [
            self._figure(CPU, cpu, self.cpu_at_most and ("at most", self.cpu_at_most)),
            self._figure(RATE, rates, self.rate_at_least and ("at least", self.rate_at_least)),
        ]

    def _figure(self, unit, samples, target):
        peers = [name for name in (self.against, HAPROXY) if name in samples]
        if OURS not in samples or not peers:
            return Figure(self.label, unit, dict(samples))
        return Figure(self.label, unit, dict(samples), peers[0], target)

    def _sample(self, bench, name, seconds):
        tls = bench.tls if self.tls else None
        options = {"seconds": seconds, "tls": tls and tls.pem, **self.load}
        settings = dict(self.settings)
        if self.config:
            settings["config"] = bench.folder / "routes.ini"
            settings["config"].write_text(self.config)
        with contextlib.ExitStack() as stack:
            if name == SET_NX:
                options["redis_port"] = stack.enter_context(bench.redis())
            elif name == OURS and self.shared_store:
                settings["shared_store"] = f"redis://{HOST}:{stack.enter_context(bench.redis())}"
            port, options["queue"], broker_report = stack.enter_context(
                self._broker(bench, options))

            with open_route(bench, DIRECT if name == SET_NX else name, port, tls,
                            **settings) as route:
                if "shared_store" in settings:
                    route.server.wait_for_metric("shared_up", 1)
                cpu_before = route.server and route.cpu_seconds()
                reports = [self._run_client(bench, route.port, options), broker_report()]
                if "shared_store" in settings:
                    _check_shared_store(bench, route.server)

        sent, received = reversed(reports) if self.deliver else reports
        filtered = not self.deliver or "consume_queues" in settings
        load.check(sent, received, deduplicated=name in (OURS, SET_NX) and filtered)
        # Counted to the exit, so that work that the proxy puts off, such as fsync, is included.
        return sent, route.server and route.cpu_seconds() - cpu_before

    @contextlib.contextmanager
    def _broker(self, bench, options):
        """Yields a port, a queue, and a function that gives the broker's count of the run."""
        if self.rabbitmq:
            with bench.rabbitmq_admin() as admin:
                queue = admin.queue()
                yield bench.rabbitmq.port, queue, lambda: {"arrived": admin.depth(queue)}
            return
        with load.start(bench, "broker", **options) as broker:
            yield broker.report()["port"], "bench", broker.report if self.deliver else broker.ask

    def _run_client(self, bench, port, options):
        if self.client:
            return load.run_client(self.client, port, options["queue"], options["seconds"])
        role = "consume" if self.deliver else "publish"
        return load.start(bench, role, port=port, **options).finish()


def check_the_check(bench):
    """A proxy that lets duplicates through must fail a run."""
    with contextlib.suppress(load.WrongMessages):
        Traffic("Observe mode", (OURS,), settings={"mode": "observe"})(bench)
        raise load.Failure("a proxy in observe mode passed as one that deduplicates")


def _check_shared_store(bench, proxy):
    """A proxy that fell back on its local window would be fast for the wrong reason."""
    if proxy.metric("shared_commands_total") == 0:
        raise load.Failure("the proxy did not use the shared store")
    # On a loaded CI machine Redis may time out, and no speed is judged there.
    if not bench.smoke and (fallbacks := proxy.metric("shared_fallbacks_total")):
        raise load.Failure(f"the proxy went on without the shared store {fallbacks:g} times")
