"""Applications as an operator has them before adding the sidecar."""

import yaml

from harness.system import unique
from rig.cluster import MANIFESTS

ENABLED = {"amqp-dedup": "enabled"}


def deployment():
    """Its pods are labelled app=orders."""
    return yaml.safe_load((MANIFESTS / "examples/deployment/deployment.yaml").read_text())


def pod(labels=ENABLED, options=None, **spec):
    """`options` become amqp-dedup/ annotations."""
    metadata = {"name": unique(), "labels": labels}
    if options:
        metadata["annotations"] = {f"amqp-dedup/{name}": value for name, value in options.items()}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata,
            "spec": deployment()["spec"]["template"]["spec"] | spec}


def init_container(name):
    return pod()["spec"]["containers"][0] | {"name": name}
