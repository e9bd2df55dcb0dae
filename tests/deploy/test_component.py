"""The Kustomize component and the examples, as pods that real controllers made of them."""

import os
import re

import pytest
import yaml

from harness.system import ROOT
from rig import kubelet, workloads
from rig.cluster import MANIFESTS, has_sidecar, named, quantity, sidecar


@pytest.fixture
def apply_with_component(namespace, tmp_path):
    def apply(*resources, **fields):
        (tmp_path / "resources.yaml").write_text(yaml.safe_dump_all(resources))
        (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump({
            "resources": ["resources.yaml"],
            "components": [os.path.relpath(MANIFESTS / "component", tmp_path)], **fields}))
        namespace.kubectl("apply", "--kustomize", tmp_path)
    return apply


def test_the_component_and_the_policy_add_the_same_sidecar(namespace, apply_with_component):
    apply_with_component(workloads.deployment())
    [from_component] = namespace.pods("orders")
    from_policy = namespace.create(workloads.pod())

    def added(pod):
        """Less the token that the API server mounts under a random name, and the order of env."""
        def kept(items):
            return {item["name"]: item for item in items if "kube-api-access-" not in item["name"]}
        lists = {name: kept(sidecar(pod)[name]) for name in ("env", "volumeMounts")}
        return sidecar(pod) | lists, kept(pod["spec"]["volumes"])

    # Or the policy would have supplied both sides of the comparison.
    assert has_sidecar(namespace.list("deployments")[0]["spec"]["template"])
    assert added(from_component) == added(from_policy)


def test_it_is_a_native_sidecar_ahead_of_other_init_containers(namespace, apply_with_component):
    deployment = workloads.deployment()
    deployment["spec"]["template"]["spec"] |= {
        "initContainers": [workloads.init_container("migrate"), workloads.init_container("warm")],
        "volumes": [{"name": "scratch", "emptyDir": {}}]}
    apply_with_component(deployment)
    [pod] = namespace.pods("orders")
    assert [found["name"] for found in pod["spec"]["initContainers"]] == [
        "amqp-dedup", "migrate", "warm"]
    assert sidecar(pod)["restartPolicy"] == "Always"
    assert named(pod["spec"]["volumes"], "scratch")


def test_a_daemonset_and_a_job_get_it(namespace, apply_with_component):
    spec = workloads.deployment()["spec"]
    del spec["replicas"]
    job = {"template": {"spec": spec["template"]["spec"] | {"restartPolicy": "Never"}}}
    apply_with_component(
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "work"}, "spec": spec},
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": job})
    templates = [item["spec"]["template"] for item in namespace.list("daemonsets,jobs")]
    assert [has_sidecar(template) for template in templates] == [True, True]


def test_the_kustomization_in_the_docs_and_its_resources(namespace, apply_with_component):
    blocks = re.findall(r"```yaml\n((?:components|patches):.*?)```",
                        (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
    fields = yaml.safe_load("".join(blocks))
    del fields["components"]
    apply_with_component(workloads.deployment(), **fields)
    found = sidecar(namespace.pods("orders")[0])
    assert found["image"] == "registry.example/amqp-dedup:0.1.0"
    values = kubelet.variables(namespace, found)
    assert (values["AMQP_DEDUP_MODE"], values["AMQP_DEDUP_MAX_IDS"]) == ("observe", "10000000")
    by_rule = sidecar(namespace.create(workloads.pod(options={"max-ids": "10000000"})))
    assert found["resources"] == by_rule["resources"]


def test_the_statefulset_keeps_the_store_on_a_claim_that_the_sidecar_can_write(namespace):
    namespace.example("statefulset")
    [pod] = namespace.pods("billing")
    [claim] = namespace.list("persistentvolumeclaims")
    volume = named(pod["spec"]["volumes"], "amqp-dedup")
    assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    assert pod["spec"]["securityContext"]["fsGroup"]
    assert (quantity(claim["spec"]["resources"]["requests"]["storage"])
            >= quantity(sidecar(pod)["resources"]["requests"]["ephemeral-storage"]))


def test_each_replica_gets_it_and_a_disabled_workload_does_not(namespace):
    namespace.example("replicas")
    assert all(map(has_sidecar, namespace.pods("checkout", 3)))
    assert not has_sidecar(namespace.pods("valkey")[0])
