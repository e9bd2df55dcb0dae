"""--consume-queues on one proxy. Every test here runs with and without the shared store."""

import pytest

from harness.consumer import Consumer


@pytest.fixture(params=["local", "shared"])
def proxy_defaults(request):
    shared = request.getfixturevalue("shared_options") if request.param == "shared" else {}
    return {"consume_queues": "queue-*", **shared}


@pytest.fixture
def consume(proxy, connect, queue):
    return lambda **options: Consumer(connect(proxy, confirm=False), queue, **options)
