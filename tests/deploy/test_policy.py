"""The MutatingAdmissionPolicy, on a real API server."""

import pytest

from rig import workloads
from rig.cluster import has_sidecar, named, quantity, sidecar
from rig.commands import Refused


def variables(pod):
    return sorted((found["name"], found["value"]) for found in sidecar(pod)["env"])


def test_the_namespace_does_refuse_a_pod_that_is_not_restricted(namespace):
    with pytest.raises(Refused, match="violates PodSecurity"):
        namespace.create(workloads.pod(securityContext={}))


def test_one_label_on_a_deployment_is_enough(namespace):
    deployment = workloads.deployment()
    deployment["spec"]["template"]["metadata"]["labels"] |= workloads.ENABLED
    namespace.create(deployment)
    assert sidecar(namespace.pods("orders")[0])["restartPolicy"] == "Always"


@pytest.mark.parametrize("labels", [{}, {"amqp-dedup": "disabled"}])
def test_other_pods_are_left_alone(namespace, labels):
    assert not has_sidecar(namespace.create(workloads.pod(labels, {"mode": "observe"})))


def test_a_pod_keeps_its_init_containers_and_volumes(namespace):
    claim = {"name": "amqp-dedup", "persistentVolumeClaim": {"claimName": "store"}}
    spec = namespace.create(workloads.pod(
        initContainers=[workloads.init_container("migrate")], volumes=[claim]))["spec"]
    assert [found["name"] for found in spec["initContainers"]] == ["amqp-dedup", "migrate"]
    assert named(spec["volumes"], "amqp-dedup") == claim


def test_a_pod_with_no_volume_at_all(namespace):
    spec = namespace.create(workloads.pod(automountServiceAccountToken=False))["spec"]
    assert [found["name"] for found in spec["volumes"]] == ["amqp-dedup", "amqp-dedup-files"]


def test_a_copy_of_an_injected_pod_gets_no_second_sidecar(namespace):
    spec = namespace.create(workloads.pod())["spec"]
    assert namespace.create(workloads.pod(**spec))["spec"] == spec


def test_annotations_set_options(namespace):
    manifest = workloads.pod(options={"upstream": "amqp://a,amqp://b", "Mode": "observe\n",
                                      "consume-queues": '"$x"*', "listen": "127.0.0.1:5673"})
    manifest["metadata"]["annotations"]["example.com/mode"] = "unrelated"
    assert variables(namespace.create(manifest)) == [
        ("AMQP_DEDUP_CONSUME_QUEUES", '"$x"*'), ("AMQP_DEDUP_LISTEN", "127.0.0.1:5673"),
        ("AMQP_DEDUP_MAX_HELD", "64MiB"), ("AMQP_DEDUP_MAX_IDS", "1000000"),
        ("AMQP_DEDUP_METRICS", "0.0.0.0:9673"), ("AMQP_DEDUP_MODE", "observe"),
        ("AMQP_DEDUP_UPSTREAM", "amqp://a,amqp://b")]


@pytest.mark.parametrize("options, optional", [({}, False), ({"upstream": "amqp://a"}, True)])
def test_the_configmap_is_required_unless_an_annotation_names_the_broker(namespace, options,
                                                                         optional):
    source = sidecar(namespace.create(workloads.pod(options=options)))["envFrom"][0]
    assert source["configMapRef"] == {"name": "amqp-dedup", "optional": optional}


def test_the_probes_follow_the_metrics_port(namespace):
    found = sidecar(namespace.create(workloads.pod(options={"metrics": "[::]:9000"})))
    assert named(found["ports"], "dedup-metrics")["containerPort"] == 9000
    assert [found[f"{kind}Probe"]["httpGet"]["port"]
            for kind in ("startup", "readiness", "liveness")] == [9000] * 3


@pytest.mark.parametrize("options, ids, held", [
    ({}, 1_000_000, 64 << 20),
    ({"max-ids": "1000", "max-held": "512KiB"}, 1000, 512 << 10),
    ({"max-ids": "2500001", "max-held": "1000000"}, 2_500_001, 1_000_000),
    ({"max-ids": "100000000", "max_held": "1.5 gib"}, 100_000_000, 3 << 29),
])
def test_resources_follow_max_ids_and_max_held(namespace, options, ids, held):
    resources = sidecar(namespace.create(workloads.pod(options=options)))["resources"]
    request = quantity(resources["requests"]["memory"])
    assert 24 * ids + (32 << 20) <= request <= 26 * ids + (64 << 20)
    assert held <= quantity(resources["limits"]["memory"]) - request <= held * 1.05
    assert quantity(resources["requests"]["ephemeral-storage"]) >= 2 * 32 * ids
