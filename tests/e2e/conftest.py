"""The fixtures that docs/testing.md lists."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from harness import programs
from harness.broker import Broker
from harness.direct import Direct
from harness.link import Link
from harness.proxy import Proxy
from harness.raw import RawClient

pytest_plugins = ["harness.redis_fixtures"]


@contextlib.contextmanager
def throwaway_broker(**options):
    with tempfile.TemporaryDirectory(prefix="amqp-dedup-broker-") as folder:
        with Broker.create(folder, **options) as started:
            yield started


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Parallel workers share one broker, which outlives them all."""
    if "E2E_BROKER" not in os.environ:
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        os.environ["E2E_BROKER"] = str(stack.enter_context(throwaway_broker()).folder)


@pytest.fixture(scope="session")
def broker():
    """Shared by all tests, so never stop it or raise an alarm on it: see start_broker."""
    if "E2E_BROKER" in os.environ:
        yield Broker(os.environ["E2E_BROKER"])
        return
    with throwaway_broker() as started:
        yield started


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds after the test, so that the last thing started ends first."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_broker(cleanup):
    """start_broker(config="", plugins=()) gives a broker of the test's own."""
    return lambda **options: cleanup.enter_context(throwaway_broker(**options))


@pytest.fixture
def proxy_defaults():
    """Options for every proxy that a test starts. A module can override this fixture."""
    return {}


@pytest.fixture
def start_proxy(request, cleanup, proxy_defaults):
    """start_proxy(upstream=URL, window="2s", ...). By default it leads to the shared broker."""
    def start(**options):
        # Not under tmp_path, which is too long for the admin socket's address.
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="amqp-dedup-")))
        options = proxy_defaults | options
        if "upstream" not in options:
            options["upstream"] = request.getfixturevalue("broker").url
        started = Proxy(folder, **options)
        cleanup.callback(lambda: print(f"Log of the proxy on {started.port}:\n{started.log}"))
        cleanup.callback(started.close)
        return started.start()
    return start


@pytest.fixture
def proxy(start_proxy):
    return start_proxy()


@pytest.fixture
def start_link(cleanup):
    """start_link(port) gives a relay to that port."""
    return lambda port, **options: cleanup.enter_context(contextlib.closing(Link(port, **options)))


@pytest.fixture
def connect(cleanup):
    """connect(server, confirm=True, user=, vhost=, heartbeat=): a RawClient with channel 1 open."""
    def open_client(server, confirm=True, **login):
        client = RawClient(server.port)
        cleanup.callback(client.abort)
        return client.login(**login).open_channel(confirm=confirm)
    return open_client


@pytest.fixture
def start_program(cleanup):
    """start_program("name.js", arguments...) gives a Popen that is killed after the test."""
    def start(name, *arguments, **options):
        process = cleanup.enter_context(programs.start(name, *arguments, **options))
        cleanup.callback(process.kill)
        return process
    return start


@pytest.fixture
def direct(broker, cleanup):
    return cleanup.enter_context(contextlib.closing(Direct(broker.port)))


@pytest.fixture
def queue(direct):
    """The name of a new, durable, classic queue."""
    return direct.queue()
