# RabbitMQ with amqp-dedup in front, for one machine:
#
#   docker compose -f deploy/compose.yaml up --build
#
# Applications connect to localhost:5673 as guest. The status page is at http://localhost:9673/.
name: amqp-dedup

services:
  rabbitmq:
    image: rabbitmq:4
    # RabbitMQ names its data folder after the host.
    hostname: rabbitmq
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # Not rabbitmq-diagnostics: run as root before the broker is up, it leaves an Erlang cookie
      # that the broker can't read.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 2m

  amqp-dedup:
    build: ..
    image: amqp-dedup:dev
    pull_policy: build
    depends_on:
      rabbitmq:
        condition: service_healthy
    environment:
      AMQP_DEDUP_LISTEN: 0.0.0.0:5673
      AMQP_DEDUP_METRICS: 0.0.0.0:9673
      AMQP_DEDUP_UPSTREAM: amqp://rabbitmq:5672
      AMQP_DEDUP_MODE: ${AMQP_DEDUP_MODE:-drop}
      AMQP_DEDUP_WINDOW: ${AMQP_DEDUP_WINDOW:-10m}
      AMQP_DEDUP_MAX_IDS: "1000000"
      AMQP_DEDUP_MAX_HELD: 64MiB
    ports:
      - 127.0.0.1:5673:5673
      - 127.0.0.1:9673:9673
    volumes:
      - store:/data
    healthcheck:
      test: [CMD, amqp-dedup, stats]
      interval: 10s
    mem_limit: 128m
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than --drain-timeout.
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  rabbitmq:
  store:
