"""PROXY_PORT BROKER_PORT QUEUE reject|republish|rpc: the jobs of test_frameworks.py, with pika.

The first two retry through QUEUE.delay. The RPC server answers a request in parts, under its id.
"""

import sys

import pika

ATTEMPTS = 4
REPLY_TO = "amq.rabbitmq.reply-to"

proxy_port, broker_port, queue, style = sys.argv[1:]


def open_channel(connection):
    channel = connection.channel()
    channel.confirm_delivery()
    return channel


def connect(port):
    return pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", int(port)))


def retry(channel, method, properties, body):
    if style == "reject":
        deaths = (properties.headers or {}).get("x-death", [])
        attempt = 1 + sum(death["count"] for death in deaths if death["reason"] == "rejected")
    else:
        attempt = int(body)
    print(properties.message_id, int(attempt), flush=True)
    if attempt < ATTEMPTS and style == "reject":
        channel.basic_reject(method.delivery_tag, requeue=False)
        return
    if attempt < ATTEMPTS:
        channel.basic_publish("", f"{queue}.delay", str(attempt + 1),
                              pika.BasicProperties(message_id=properties.message_id))
    channel.basic_ack(method.delivery_tag)


def answer(channel, method, properties, _):
    for part in range(1, ATTEMPTS + 1):
        channel.basic_publish("", properties.reply_to, str(part),
                              pika.BasicProperties(message_id=properties.message_id))
    channel.basic_ack(method.delivery_tag)


def print_reply(_, __, properties, body):
    print(properties.message_id, int(body), flush=True)


connections = proxied, direct, worker = [connect(port)
                                         for port in (proxy_port, broker_port, proxy_port)]
for connection, jobs in [(proxied, ["own-1", "own-1", "own-2", "own-2"]),
                         (direct, ["foreign-1", "foreign-2"])]:
    sender = open_channel(connection)
    sender.basic_consume(REPLY_TO, print_reply, auto_ack=True)
    for job in jobs:
        sender.basic_publish("", queue, "1",
                             pika.BasicProperties(message_id=job, reply_to=REPLY_TO))
open_channel(worker).basic_consume(queue, answer if style == "rpc" else retry)
while True:
    for connection in connections:
        connection.process_data_events(0.01)
