"""The set-ups that go through the same faults side by side, each with a queue of its own."""

import contextlib
import multiprocessing
from typing import NamedTuple

import pika

import journal
from applications import Consumer, Publisher, body_of
from harness.link import Link
from harness.proxy import Proxy
from harness.system import HOST, PATIENCE
from ledger import Ledger, round_of

# Forked from a process that has no threads and has imported pika, so that a restart is quick.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["main"])


class Plan(NamedTuple):
    name: str
    proxies: int
    consumers: bool = False
    publishers_proxied: bool = True

    @property
    def title(self):
        return f"{'consuming' if self.consumers else 'publishing'}, {self.name}"


PLANS = [
    Plan("no proxy", 0),
    Plan("one proxy", 1),
    Plan("three replicas", 3),
    Plan("no proxy", 0, consumers=True),
    Plan("one proxy", 1, consumers=True, publishers_proxied=False),
    Plan("three replicas", 3, consumers=True, publishers_proxied=False),
    Plan("one proxy for both sides", 1, consumers=True),
]
PUBLISHERS = ("publisher-1", "publisher-2")
CONSUMERS = ("consumer-1", "consumer-2")


class Setup:
    """Applications, then any proxies, then a link, then the broker."""

    def __init__(self, plan, folder, broker, redis, open_round, cleanup):
        self.plan, self.ledger = plan, Ledger()
        self._broker, self._open_round = broker, open_round
        self._queue = folder.name
        folder.mkdir()
        self._journal_path = folder / "journal"
        self._journal = journal.Reader(self._journal_path)
        with self._direct_channel() as channel:
            channel.queue_declare(self._queue, durable=True, arguments={"x-queue-type": "quorum"})
        self.link = cleanup.enter_context(contextlib.closing(Link(broker.port, record=False)))
        self.proxies = [Proxy(folder / f"proxy-{index}", self.link.url, **self._options(redis))
                        for index in range(plan.proxies)]
        for proxy in self.proxies:
            cleanup.callback(proxy.close)
            proxy.start()
        self._applications = {}
        cleanup.callback(self.stop_applications)
        for name in PUBLISHERS + (CONSUMERS if plan.consumers else ()):
            self._start(name)

    def kill_applications(self, index):
        """A publisher and, if there are any, a consumer. Their successors start at once."""
        for name in (PUBLISHERS[index], CONSUMERS[index]):
            if name in self._applications:
                self._kill(name)
                self._start(name)

    def stop_applications(self):
        for name in list(self._applications):
            self._kill(name)

    def catch_up(self):
        for name, process in self._applications.items():
            assert process.is_alive(), f"{self.plan.title}: {name} exited"
        for entry in self._journal.news():
            self.ledger.add(*entry)

    def is_busy_with(self, number):
        """Every publisher has had a confirm in this round, and has no older id outstanding."""
        self.catch_up()
        return all(self.ledger.newest_round[name] == number and
                   all(round_of(pending) == number for pending in self.ledger.unconfirmed[name])
                   for name in PUBLISHERS)

    def is_settled(self):
        self.catch_up()
        unfinished = self.plan.consumers and self.ledger.missing
        return not unfinished and not any(self.ledger.unconfirmed.values())

    def progress(self):
        unconfirmed = sum(map(len, self.ledger.unconfirmed.values()))
        return f"{self.plan.title} ({len(self.ledger.confirmed)} confirmed, {unconfirmed} not)"

    def depth(self):
        with self._direct_channel() as channel:
            return channel.queue_declare(self._queue, passive=True).method.message_count

    def read_queue(self):
        depth = self.depth()
        with self._direct_channel() as channel:
            channel.basic_qos(prefetch_count=1000)
            deliveries = channel.consume(self._queue, inactivity_timeout=PATIENCE)
            for count, (method, properties, body) in zip(range(1, depth + 1), deliveries):
                assert method and body == body_of(properties.message_id)
                self.ledger.found_in_queue(properties.message_id)
                if count % 200 == 0 or count == depth:
                    channel.basic_ack(method.delivery_tag, multiple=True)

    def _options(self, redis):
        options = {"window": "6h", "consume_queues": self._queue if self.plan.consumers else None}
        if self.plan.proxies > 1:
            # A loaded machine must not pass for an outage of Redis.
            options |= {"shared_store": redis.url, "shared_store_timeout": "10s"}
        return options

    def _start(self, name):
        proxied = self.proxies and (name in CONSUMERS or self.plan.publishers_proxied)
        ports = [server.port for server in (self.proxies if proxied else [self.link])]
        common = (name, ports, self._queue, self._journal_path)
        application = Consumer(*common) if name in CONSUMERS else Publisher(
            *common, open_round=self._open_round, unconfirmed=self.ledger.unconfirmed[name])
        process = processes.Process(target=application.run, daemon=True)
        process.start()
        self._applications[name] = process

    def _kill(self, name):
        process = self._applications.pop(name)
        process.kill()
        process.join()
        for entry in self._journal.news():
            self.ledger.add(*entry)

    @contextlib.contextmanager
    def _direct_channel(self):
        parameters = pika.ConnectionParameters(HOST, self._broker.port, heartbeat=0)
        with pika.BlockingConnection(parameters) as connection:
            yield connection.channel()
