"""flood.js, with pika."""

import sys

import pika

outstanding = set()


def publish_all(channel):
    for number, line in enumerate(sys.stdin, 1):
        queue, message_id = line.split()
        outstanding.add(number)
        channel.basic_publish("", queue, str(number).encode(), pika.BasicProperties(
            delivery_mode=2, message_id=None if message_id == "-" else message_id))


def on_confirm(frame):
    last = frame.method.delivery_tag
    for tag in [tag for tag in outstanding if tag <= last] if frame.method.multiple else [last]:
        outstanding.remove(tag)
        print(tag, "ack" if isinstance(frame.method, pika.spec.Basic.Ack) else "nack")
    if not outstanding:
        connection.close()


def on_channel(channel):
    channel.confirm_delivery(on_confirm, callback=lambda _: publish_all(channel))


connection = pika.SelectConnection(
    pika.ConnectionParameters("127.0.0.1", int(sys.argv[1])),
    on_open_callback=lambda opened: opened.channel(on_open_callback=on_channel),
    on_close_callback=lambda closed, _: closed.ioloop.stop())
connection.ioloop.start()
sys.exit(bool(outstanding))
