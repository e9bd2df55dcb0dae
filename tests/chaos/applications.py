"""The publisher and the consumer: pika programs that reconnect, and keep a journal."""

import itertools
import logging
import multiprocessing
import os
import random
import time

import pika

import journal
from harness.system import HOST

IN_FLIGHT = 8
PREFETCH = 16
MAX_IDS_IN_A_ROUND = 2000
IDLE_PAUSE = 0.02
RECONNECT_PAUSE = 0.1
WORK_TIME = 0.002


def body_of(message_id):
    """One in 50 takes two frames, so that faults also fall inside a message."""
    size = 140_000 if message_id.endswith(("25", "75")) else 200
    return message_id.encode().ljust(size, b".")


class Application:
    def __init__(self, name, ports, queue, journal_path):
        self.name, self.ports, self.queue, self.journal_path = name, ports, queue, journal_path
        self.journal = self.channel = None

    def run(self):
        logging.disable()  # pika reports each lost connection at length
        self.journal = journal.Writer(self.journal_path, self.name)
        while multiprocessing.parent_process().is_alive():
            self.journal.note("connecting")
            self._serve(random.choice(self.ports))
            time.sleep(RECONNECT_PAUSE)

    def begin(self):
        raise NotImplementedError

    def later(self, seconds, action):
        self.channel.connection.ioloop.call_later(
            seconds, lambda: self.channel.is_open and action())

    def _serve(self, port):
        def stop(connection, _):
            connection.ioloop.stop()

        connection = pika.SelectConnection(
            pika.ConnectionParameters(HOST, port, heartbeat=0),
            lambda opened: opened.channel(on_open_callback=self._on_channel), stop, stop)
        connection.ioloop.start()
        connection.ioloop.close()

    def _on_channel(self, channel):
        self.channel = channel
        channel.add_on_close_callback(
            lambda *_: channel.connection.is_open and channel.connection.close())
        self.begin()


class Publisher(Application):
    """Makes up ids while `open_round` is not 0, and sends each until it is confirmed."""

    def __init__(self, *common, open_round, unconfirmed):
        super().__init__(*common)
        self.open_round, self.unconfirmed = open_round, dict(unconfirmed)
        self.serial = 0
        self.round, self.ids_left = 0, 0
        self.tags = self.in_flight = None

    def begin(self):
        self.tags, self.in_flight = itertools.count(1), {}
        self.channel.confirm_delivery(self._on_confirm, lambda _: self._resume())

    def _resume(self):
        for message_id in self.unconfirmed:
            self._send(message_id)
        self._poll()

    def _poll(self):
        self._fill()
        self.later(IDLE_PAUSE, self._poll)

    def _fill(self):
        if (current := self.open_round.value) != self.round:
            self.round, self.ids_left = current, MAX_IDS_IN_A_ROUND if current else 0
        while self.ids_left and len(self.unconfirmed) < IN_FLIGHT:
            self.ids_left -= 1
            self.serial += 1
            message_id = f"{self.round}.{os.getpid()}.{self.serial}"
            self.unconfirmed[message_id] = None
            self.journal.note("issued", message_id)
            self._send(message_id)

    def _send(self, message_id):
        self.in_flight[next(self.tags)] = message_id
        self.channel.basic_publish("", self.queue, body_of(message_id),
                                   pika.BasicProperties(message_id=message_id, delivery_mode=2))

    def _on_confirm(self, frame):
        last = frame.method.delivery_tag
        tags = [tag for tag in self.in_flight if tag <= last] if frame.method.multiple else [last]
        for message_id in map(self.in_flight.pop, tags):
            if isinstance(frame.method, pika.spec.Basic.Ack):
                self.journal.note("confirmed", message_id)
                del self.unconfirmed[message_id]
            elif self.channel.is_open:
                self._send(message_id)
        if self.channel.is_open:
            self._fill()


class Consumer(Application):
    """Works on each message for a moment, acks it, and follows its acks with a round trip."""

    def begin(self):
        self.at_work = []
        self.channel.basic_qos(prefetch_count=PREFETCH)
        self.channel.basic_consume(self.queue, self._on_delivery)

    def _on_delivery(self, _, method, properties, body):
        assert body == body_of(properties.message_id)
        self.journal.note("handed", properties.message_id)
        if not self.at_work:
            self.later(WORK_TIME, self._finish)
        self.at_work.append((method.delivery_tag, properties.message_id))

    def _finish(self):
        batch, self.at_work = self.at_work, []
        multiple = random.random() < 0.5
        for tag, message_id in batch:
            self.journal.note("done", message_id)
            if not multiple or tag == batch[-1][0]:
                self.channel.basic_ack(tag, multiple)

        def on_reply(_):
            for _, message_id in batch:
                self.journal.note("acked", message_id)

        # pika holds this back while an earlier call is unanswered, which only makes it later.
        self.channel.exchange_declare("amq.direct", passive=True, callback=on_reply)
