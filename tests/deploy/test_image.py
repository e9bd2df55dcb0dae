"""The image that the Dockerfile builds."""

import json
import re

import pytest

from harness.system import HOST
from rig.commands import Refused
from rig.containers import HARDENED, memory_limit, podman
from rig.network import SERVICE_ADDRESS

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture
def start_image(start_container, start_network):
    def start(*options, upstream="amqp://rabbitmq"):
        variables = {"AMQP_DEDUP_UPSTREAM": upstream, "AMQP_DEDUP_METRICS": "0.0.0.0:9673"}
        return start_container(start_network(), [*HARDENED, *memory_limit("64m"), *options],
                               variables, (HOST, 5673), 9673)
    return start


def test_it_is_under_15_mb(image):
    [facts] = json.loads(podman("image", "inspect", image))
    print(f"{facts['Size']} bytes")
    assert facts["Size"] < 15_000_000


def test_the_main_job_as_non_root_in_64_mib(start_image, send_ten):
    container = start_image()
    assert container.status("Uid") == 65532
    assert send_ten(container) == [b"0"]
    assert container.metric("dropped_total") == 9
    container.kill()
    assert send_ten(container.start()) == []
    container.stop()


def test_many_messages_and_large_ones_in_64_mib(start_image, connect, direct, queue):
    container = start_image()
    client = connect(container)
    for number in range(10_000):
        client.publish(queue, bytes(256), message_id=str(number // 2))
    for number in range(8):
        client.publish(queue, bytes(16 << 20), message_id=f"large-{number // 2}")
    assert set(client.outcomes()) == {"ack"}
    assert direct.depth(queue) == 5004
    assert container.status("VmHWM") < 64 << 10


def test_the_subcommands_need_no_flag(start_image, send_ten):
    container = start_image()
    send_ten(container)
    assert re.search(r"^dropped_total +9$", container.execute("amqp-dedup", "stats"), re.MULTILINE)
    assert "order-1" in container.execute("amqp-dedup", "drops")
    container.execute("amqp-dedup", "check")
    container.execute("amqp-dedup", "forget", "order-1")
    assert send_ten(container) == [b"0"]


def test_its_ca_bundle_is_the_system_trust(start_image, broker, send_ten, folder):
    """The broker's certificate names localhost, so the container's hosts file sends that there."""
    hosts = folder / "hosts"
    hosts.write_text(f"{SERVICE_ADDRESS} localhost\n")
    options = ["--no-hosts", f"--volume={hosts}:/etc/hosts:ro"]

    container = start_image(*options, upstream="amqps://localhost")
    with pytest.raises(Refused, match="certificate"):
        container.execute("amqp-dedup", "check")
    podman("cp", f"{container.name}:{BUNDLE}", folder / "bundle")
    bundle = (folder / "bundle").read_text()
    assert bundle.count("BEGIN CERTIFICATE") > 100

    (folder / "bundle").write_text(bundle + broker.authority.cert.read_text())
    container = start_image(*options, f"--volume={folder}/bundle:{BUNDLE}:ro",
                            upstream="amqps://localhost")
    container.execute("amqp-dedup", "check")
    assert send_ten(container) == [b"0"]
