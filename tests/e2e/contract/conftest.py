"""What the contract's tests share."""

import contextlib

import pytest

from harness.direct import Direct


@pytest.fixture(params=["local", "shared"])
def proxy_defaults(request):
    """Every test runs on both stores."""
    return request.getfixturevalue("shared_options") if request.param == "shared" else {}


@pytest.fixture
def start_proxy(start_proxy, proxy_defaults):
    def start(**options):
        started = start_proxy(**options)
        if "shared_store" in proxy_defaults:
            started.wait_for_metric("shared_up", 1)
        return started
    return start


@pytest.fixture
def uplink(broker, start_link):
    """A link in front of the broker."""
    return start_link(broker.port)


@pytest.fixture
def linked_proxy(start_proxy, uplink):
    """A proxy that reaches the broker through `uplink`."""
    return start_proxy(upstream=uplink.url)


@pytest.fixture
def full_queue(direct):
    """A queue that nacks every publish until it is drained, and then takes one."""
    name = direct.queue(arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    direct.publish(name, b"filler")
    return name


@pytest.fixture
def direct_other(broker, cleanup):
    """`direct`, in the vhost "other"."""
    return cleanup.enter_context(contextlib.closing(Direct(broker.port, vhost="other")))
