"""The sidecar as the API server admitted it, run in the real image against real servers."""

import json
import secrets
import subprocess

import pytest
from pika.spec import Tx

from harness.system import HOST, wait_until
from rig import kubelet, workloads
from rig.cluster import named, quantity, sidecar
from rig.commands import BUILD, TOOLS, background, output
from rig.network import POD_ADDRESS

LOAD = BUILD / "load/tests/bench/bench-load"
ALL_TEN = [b"%d" % number for number in range(10)]
# What every container gets in a namespace that has a Service named amqp-dedup.
SERVICE_LINKS = {"AMQP_DEDUP_SERVICE_HOST": "127.0.0.9", "AMQP_DEDUP_SERVICE_PORT": "5672",
                 "AMQP_DEDUP_PORT": "tcp://127.0.0.9:5672"}


@pytest.fixture
def run_pod(namespace, folder, start_container, start_network):
    def run(pod, services=None):
        spec = sidecar(pod)
        port = named(spec["ports"], "dedup-metrics")["containerPort"]
        container = start_container(
            start_network(services), kubelet.podman_options(namespace, pod, folder),
            SERVICE_LINKS | kubelet.variables(namespace, spec), (HOST, 5672), port)
        for kind in ("startup", "readiness", "liveness"):
            probe = spec[f"{kind}Probe"]["httpGet"]
            assert (probe["port"], container.get(probe["path"])[0]) == (port, 200)
        assert "max_ids" in container.execute("amqp-dedup", "stats")
        # Such as one about a misspelt variable.
        assert "warning" not in container.log.lower()
        return container
    return run


def test_the_deployment_observes(namespace, run_pod, send_ten):
    namespace.example("deployment")
    container = run_pod(namespace.pods("orders")[0])
    assert send_ten(container) == ALL_TEN
    assert container.metric("would_drop_total") == 9
    assert "order-1" in container.execute("amqp-dedup", "drops")
    container.stop()


def test_a_bad_annotation_stops_the_sidecar_and_is_named(namespace, run_pod):
    options = {"upstream": "amqp://rabbitmq", "max-ids": "many", "max-held": "lots"}
    with pytest.raises(AssertionError, match="AMQP_DEDUP_MAX_(IDS|HELD)"):
        run_pod(namespace.create(workloads.pod(options=options)))


def test_only_the_pod_itself_can_connect(namespace, run_pod):
    container = run_pod(namespace.create(workloads.pod(options={"upstream": "amqp://rabbitmq"})))
    sockets = output("nsenter", f"--target={container.state['Pid']}", "--net", "ss", "-Hltnp")
    assert sorted(line.split()[3] for line in sockets.splitlines() if "amqp-dedup" in line) == [
        "0.0.0.0:9673", "127.0.0.1:5672"]


def test_an_emptydir_outlives_the_container_but_not_the_pod(namespace, run_pod, send_ten):
    options = {"upstream": "amqp://rabbitmq:5672", "mode": "drop", "window": "1h"}
    container = run_pod(namespace.create(workloads.pod(options=options)))
    assert container.metric("window_seconds") == 3600
    assert send_ten(container) == [b"0"]
    container.kill()
    assert send_ten(container.start()) == []
    assert send_ten(run_pod(namespace.create(workloads.pod(options=options)))) == [b"0"]


def test_the_statefulsets_window_outlives_the_pod(namespace, run_pod, send_ten):
    namespace.example("statefulset")
    [first] = namespace.pods("billing")
    container = run_pod(first)
    assert send_ten(container) == [b"0"]
    container.stop()
    namespace.kubectl("delete", "pod", "billing-0", "--wait=false")
    [second] = namespace.pods("billing")
    assert second["metadata"]["uid"] != first["metadata"]["uid"]
    assert send_ten(run_pod(second)) == []


def test_a_config_file_from_a_configmap(namespace, run_pod, send_ten):
    namespace.kubectl("create", "configmap", "amqp-dedup",
                      "--from-literal=AMQP_DEDUP_UPSTREAM=amqp://rabbitmq",
                      "--from-literal=AMQP_DEDUP_CONFIG=/etc/amqp-dedup/dedup.ini")
    namespace.kubectl("create", "configmap", "amqp-dedup-files",
                      "--from-literal=dedup.ini=id = correlation-id\n")
    container = run_pod(namespace.create(workloads.pod()))
    assert send_ten(container, correlation_id="order-1") == [b"0"]


def test_three_replicas_share_one_window(namespace, run_pod, start_network, cleanup, send_ten):
    password = secrets.token_hex(24)
    namespace.kubectl("create", "secret", "generic", "amqp-dedup",
                      f"--from-literal=AMQP_DEDUP_SHARED_STORE_PASSWORD={password}")
    namespace.example("replicas")

    [valkey] = namespace.pods("valkey")[0]["spec"]["containers"]
    arguments = [word.replace("$(PASSWORD)", kubelet.variables(namespace, valkey)["PASSWORD"])
                 for word in valkey["args"]]
    network = start_network()
    cleanup.enter_context(background(*network.enter, TOOLS / valkey["command"][0], *arguments))
    [port] = namespace.list("services")[0]["spec"]["ports"]
    network.wait_for_port(port["targetPort"])
    services = {("valkey", port["port"]): network.expose(POD_ADDRESS, port["targetPort"])}

    replicas = [run_pod(pod, services) for pod in namespace.pods("checkout", 3)]
    for replica in replicas:
        replica.wait_for_metric("shared_up", 1)
    assert [send_ten(replica) for replica in replicas] == [[b"0"], [], []]


def test_its_resources_fit_a_full_store_and_all_that_it_may_hold(namespace, run_pod, folder, broker,
                                                                 start_link, cleanup, connect,
                                                                 direct, queue):
    """The benchmark's stand-in broker takes the millions of messages, and RabbitMQ the rest."""
    stand_in = cleanup.enter_context(
        background(LOAD, "broker", stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    link = start_link(json.loads(stand_in.stdout.readline())["port"], record=False)
    pod = namespace.create(workloads.pod(options={"upstream": "amqp://rabbitmq"}))
    resources = sidecar(pod)["resources"]
    container = run_pod(pod, {("rabbitmq", 5672): link.port})

    max_ids = container.metric("max_ids")
    for first in range(0, 100 * 10**9, 10**9):
        output(LOAD, "publish", "--port", container.port, "--first", first, "--size", 16,
               "--in-flight", 10_000)
        if container.metric("evicted_total") > max_ids:
            break
    assert container.metric("evicted_total") > max_ids
    print(f"Full store: {container.status('VmHWM')} KiB, {container.metric('store_bytes')} B file")
    assert container.status("VmHWM") << 10 < quantity(resources["requests"]["memory"])
    assert 2 * container.metric("store_bytes") < quantity(
        resources["requests"]["ephemeral-storage"])

    # The proxy holds a transaction on a channel that it has put in confirm mode.
    link.target_port = broker.port
    client = connect(container, confirm=False)
    client.publish(queue, message_id="first")
    client.call(Tx.Select())
    for number in range(60):
        client.publish(queue, bytes(1 << 20), message_id=str(number))
    wait_until(lambda: container.metric("held_bytes") >= 60 << 20, "the transaction to be held")
    client.call(Tx.Commit())
    assert direct.depth(queue) == 61
    print(f"Holding too: {container.status('VmHWM')} KiB")
    assert container.status("VmHWM") << 10 < quantity(resources["limits"]["memory"])
