"""publisher.py PORT QUEUE MILLISECONDS: the benchmark's usual load, from pika."""

import json
import sys
import time

import pika

IN_FLIGHT = 1000


class Publisher:
    def __init__(self, port, queue, seconds):
        self.queue, self.seconds = queue, seconds
        self.sent = self.unique = 0
        self.unconfirmed = set()
        self.connection = pika.SelectConnection(
            pika.ConnectionParameters("127.0.0.1", port),
            on_open_callback=lambda connection: connection.channel(on_open_callback=self.on_open),
            on_close_callback=lambda connection, _: connection.ioloop.stop())

    def on_open(self, channel):
        self.channel = channel
        channel.confirm_delivery(self.on_confirm, callback=self.on_selected)

    def on_selected(self, _):
        self.start = time.monotonic()
        self.fill()

    def fill(self):
        while len(self.unconfirmed) < IN_FLIGHT:
            self.sent += 1
            if self.sent % 10:
                self.unique += 1
            number = self.unique if self.sent % 10 else self.unique // 2
            self.channel.basic_publish("", self.queue, number.to_bytes(8, "big").ljust(256),
                                       pika.BasicProperties(message_id=f"{number:036}"))
            self.unconfirmed.add(self.sent)

    def on_confirm(self, frame):
        assert isinstance(frame.method, pika.spec.Basic.Ack), frame
        last = frame.method.delivery_tag
        self.unconfirmed.remove(last)
        if frame.method.multiple:
            self.unconfirmed = {tag for tag in self.unconfirmed if tag > last}
        seconds = time.monotonic() - self.start
        if seconds < self.seconds:
            self.fill()
        elif not self.unconfirmed:
            print(json.dumps({"sent": self.sent, "unique": self.unique, "seconds": seconds}))
            self.connection.close()


Publisher(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]) / 1000).connection.ioloop.start()
