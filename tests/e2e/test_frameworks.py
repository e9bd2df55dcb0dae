"""Frameworks and patterns that send a received message again under the same id.

Each program sends two jobs twice through the proxy, and two once past it. Then it works on them
through the proxy, and prints a line for each of a job's four attempts.
"""

import pytest

from harness.system import unique, wait_until

JOBS = ["foreign-1", "foreign-2", "own-1", "own-2"]
ATTEMPTS = 4
PRODUCERS_DUPLICATES = 2
EVERY_ATTEMPT = [f"{job} {attempt + 1}" for job in JOBS for attempt in range(ATTEMPTS)]

REPUBLISHING = ["rascal.js republish", "rascal.js forward", "celery.py early", "celery.py late",
                "pika.py republish", "pika.py rpc"]


def declare_queues(direct, style):
    """What waits in QUEUE.delay goes back to QUEUE."""
    def dead_letters_to(target):
        return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target}

    name = unique("jobs")
    delay = direct.queue(name=f"{name}.delay",
                         arguments={"x-message-ttl": 20, **dead_letters_to(name)})
    return direct.queue(name=name, arguments=dead_letters_to(delay) if style == "reject" else None)


@pytest.fixture
def work(broker, direct, start_proxy, start_program, tmp_path):
    """Runs a program until each job is finished or lost. Gives the proxy and the attempts."""
    def run(program, **options):
        file, style = program.split()
        queue = declare_queues(direct, style)
        proxy = start_proxy(id="header:id" if file == "celery.py" else None, **options)
        with open(tmp_path / "attempts", "w") as output:
            process = start_program(f"retrying_{file}", proxy.port, broker.port, queue, style,
                                    stdout=output)

        def attempts():
            return sorted((tmp_path / "attempts").read_text().splitlines())

        def is_over():
            assert process.poll() is None
            finished = sum(line.endswith(f" {ATTEMPTS}") for line in attempts())
            withheld = proxy.metric("dropped_total") + proxy.metric("deliveries_skipped_total")
            return finished + withheld - PRODUCERS_DUPLICATES >= len(JOBS)

        wait_until(is_over, "the jobs to end", timeout=120)
        return proxy, attempts()
    return run


@pytest.mark.parametrize("consume_queues", [None, "*"], ids=["publishing", "consuming"])
@pytest.mark.parametrize("program", [*REPUBLISHING, "pika.py reject"])
def test_every_retry_arrives_and_the_producers_duplicates_do_not(work, program, consume_queues):
    proxy, attempts = work(program, consume_queues=consume_queues)
    assert attempts == EVERY_ATTEMPT
    assert proxy.metric("dropped_total") == PRODUCERS_DUPLICATES
    assert (proxy.metric("deliveries_forwarded_total") > 0) == bool(consume_queues)


@pytest.mark.parametrize("program", REPUBLISHING)
def test_republish_drop_loses_the_same_jobs(work, program):
    proxy, attempts = work(program, republish="drop")
    assert not [line for line in attempts if line.endswith(f" {ATTEMPTS}")]
    assert proxy.metric("dropped_total") >= PRODUCERS_DUPLICATES + len(JOBS)
