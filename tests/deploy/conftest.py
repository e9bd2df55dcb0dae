"""Fixtures, on top of those of the end-to-end tests."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from harness.system import wait_until
from rig import containers, workloads
from rig.cluster import MANIFESTS, Cluster, Namespace, has_sidecar
from rig.network import Network

pytest_plugins = ["e2e.conftest"]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """With the policy in force, which takes the API server a moment."""
    with contextlib.ExitStack() as stack:
        started = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        started.kubectl("apply", "-f", MANIFESTS / "policy.yaml")
        scratch = Namespace(started)
        wait_until(lambda: has_sidecar(scratch.create(workloads.pod())), "the policy")
        yield started


@pytest.fixture
def namespace(cluster):
    return Namespace(cluster)


@pytest.fixture(scope="session")
def debian(tmp_path_factory):
    return containers.make_base(tmp_path_factory.mktemp("debian"))


@pytest.fixture(scope="session")
def image(debian):
    built = containers.build_image(debian)
    yield built
    containers.podman("rmi", built)


@pytest.fixture
def folder(cleanup):
    """Not tmp_path, which is too long for a Unix socket's address."""
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="amqp-dedup-")))


@pytest.fixture
def start_network(folder, cleanup, broker):
    """By default rabbitmq:5672 and rabbitmq:5671 lead to the shared broker."""
    def start(services=None):
        rabbitmq = {("rabbitmq", 5672): broker.port, ("rabbitmq", 5671): broker.tls_port}
        return Network(folder, cleanup, rabbitmq | (services or {}))
    return start


@pytest.fixture
def start_container(image, cleanup):
    """Takes what Container does, after the image."""
    def start(*arguments):
        container = containers.Container(image, *arguments)
        return cleanup.enter_context(contextlib.closing(container)).start()
    return start


@pytest.fixture
def send_ten(connect, direct, queue):
    """Publishes ten messages with one id, and returns the bodies that reached the queue."""
    def send(proxy, **properties):
        client = connect(proxy)
        for number in range(10):
            assert client.publish_confirmed(
                queue, b"%d" % number, **(properties or {"message_id": "order-1"})) == "ack"
        client.close()
        return direct.bodies(queue)
    return send
