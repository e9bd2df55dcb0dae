"""Every case by name. A case takes the Bench and returns its figures."""

import footprint
import full_store
from figures import DIRECT, HAPROXY, NGINX, OURS, ROUTES
from traffic import SET_NX, Traffic

# A name, a label, the load, and the most CPU that we may use for each unit of HAProxy's.
SIZES = (
    ("256b", "256 B", {"size": 256}, 1.5),
    ("4k", "4 KiB", {"size": 4096}, 0.75),
    ("1m", "1 MiB", {"size": 1 << 20, "in_flight": 16}, 0.6),
)
SECTIONS = "".join(f"[route events-{n}]\nexchange = events-{n:04x}\nrouting-key = order.*\n"
                   f"window = {5 * 60 + n}s\n" for n in range(100))

CASES = {
    **{f"publish-{name}": Traffic(f"Publish {label}", ROUTES, cpu_at_most=bound, load=load)
       for name, label, load, bound in SIZES},
    **{f"deliver-{name}": Traffic(f"Deliver {label}", ROUTES, cpu_at_most=bound, load=load,
                                  deliver=True)
       for name, label, load, bound in SIZES},
    **{f"tls-{name}": Traffic(f"TLS on both sides, {label}", (HAPROXY, NGINX, OURS),
                              cpu_at_most=1.2, load=load, tls=True)
       for name, label, load, _ in SIZES},
    "one-confirm": Traffic("One confirm at a time", ROUTES, rate_at_least=0.85,
                           load={"in_flight": 1}),
    "shared-store": Traffic("Shared store", (SET_NX, HAPROXY, OURS), against=SET_NX,
                            rate_at_least=2, shared_store=True),
    "ids-10m": full_store.ten_million,
    "ids-100m": full_store.hundred_million,
    "idle": footprint.idle,
    "connections": footprint.connections,

    "wide-unconfirmed": Traffic("No confirms", load={"style": "unconfirmed"}),
    "wide-transactions": Traffic("Transactions of 10 messages",
                                 load={"style": "transactions", "in_flight": 10}),
    "wide-reconnect": Traffic("A connection for each message", load={"style": "reconnect"}),
    "wide-channels": Traffic("1,000 channels", load={"channels": 1000}),
    "wide-headers": Traffic("30 headers", load={"headers": 30}),
    "wide-long-ids": Traffic("255-byte ids", load={"id_length": 255}),
    "wide-routing-keys": Traffic("50,000 routing keys", load={"routing_keys": 50000}),
    "wide-sections": Traffic("100 route sections, used in turn", config=SECTIONS,
                             load={"exchanges": 100, "routing_keys": 100}),
    "wide-id-header": Traffic("Id in the last of 6 headers",
                              load={"id_header": "x-deduplication-header", "headers": 5},
                              settings={"id": "header:x-deduplication-header"}),
    "wide-id-body": Traffic("Id from a 4 KiB body", load={"size": 4096}, settings={"id": "body"}),
    "wide-consume": Traffic("Consuming side", deliver=True, settings={"consume_queues": "*"}),
    "wide-consume-shared": Traffic("Consuming side, shared store", deliver=True,
                                   settings={"consume_queues": "*"}, shared_store=True),
    "wide-pika": Traffic("pika publishes", client="publisher.py"),
    "wide-amqplib": Traffic("amqplib publishes", client="publisher.js"),
    "wide-java": Traffic("Java publishes", client="Publisher.java"),
    "wide-scrape": footprint.scrape,
    "wide-admin": full_store.admin,

    # Last, so that RabbitMQ isn't running beside the others.
    "rabbitmq": Traffic("RabbitMQ, 1,000 in flight", ROUTES, rate_at_least=0.95, rabbitmq=True),
    "rabbitmq-twice": Traffic("RabbitMQ, each message twice", (DIRECT, OURS), against=DIRECT,
                              rate_at_least=1.5, load={"repeat_every": 2, "reach": 1},
                              rabbitmq=True),
    "rabbitmq-one-confirm": Traffic("RabbitMQ, one confirm at a time", (DIRECT, HAPROXY, OURS),
                                    rate_at_least=0.85, load={"in_flight": 1}, rabbitmq=True),
    "rabbitmq-shared-store": Traffic("RabbitMQ, shared store", (SET_NX, OURS), against=SET_NX,
                                     rabbitmq=True, shared_store=True),
}
