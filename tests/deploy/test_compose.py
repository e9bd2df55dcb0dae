"""deploy/compose.yaml, as Compose reads it. Its proxy service runs under Podman."""

import json

import pytest

from harness.system import HOST, ROOT
from rig.commands import TOOLS, output
from rig.containers import memory_limit
from rig.network import POD_ADDRESS


def services(**variables):
    return json.loads(output(TOOLS / "docker-compose", "--file", ROOT / "deploy/compose.yaml",
                             "config", "--format=json", env=variables))["services"]


def test_it_builds_this_checkout_and_publishes_only_on_loopback():
    found = services()
    assert found["amqp-dedup"]["build"] == {"context": str(ROOT), "dockerfile": "Dockerfile"}
    assert {(port["host_ip"], port["published"]) for service in found.values()
            for port in service.get("ports", [])} == {(HOST, "5673"), (HOST, "9673")}


@pytest.mark.parametrize("variables, arrived", [({}, 1), ({"AMQP_DEDUP_MODE": "observe"}, 10)])
def test_its_proxy_service(start_container, start_network, send_ten, variables, arrived):
    found = services(**variables)
    service = found["amqp-dedup"]
    assert "rabbitmq" in found and [mount["target"] for mount in service["volumes"]] == ["/data"]
    options = [f"--read-only={service['read_only']}", *memory_limit(service["mem_limit"]),
               *(f"--cap-drop={name}" for name in service["cap_drop"]),
               *(f"--security-opt={name}" for name in service["security_opt"])]
    amqp_port, metrics_port = (port["target"] for port in service["ports"])
    container = start_container(start_network(), options, service["environment"],
                                (POD_ADDRESS, amqp_port), metrics_port)
    container.execute(*service["healthcheck"]["test"][1:])
    assert len(send_ten(container)) == arrived
