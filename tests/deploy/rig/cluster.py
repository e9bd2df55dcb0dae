"""A real Kubernetes control plane on loopback. It creates and admits pods; no kubelet runs them."""

import contextlib
import json
import secrets

from harness.certificates import Authority
from harness.system import HOST, ROOT, free_port, unique, wait_until
from rig.commands import TOOLS, Refused, background, output

MANIFESTS = ROOT / "deploy/kubernetes"
CONTROLLERS = "deployment,replicaset,statefulset,job"


class Cluster:
    def __init__(self, folder, cleanup):
        self._folder, self._cleanup = folder, cleanup
        self._kubeconfig = folder / "kubeconfig"
        self._api_server = self._start_api_server(self._start_etcd())
        wait_until(self._is_ready, "the API server", timeout=120)
        self._start("kube-controller-manager", f"--kubeconfig={self._kubeconfig}",
                    f"--controllers={CONTROLLERS}", "--secure-port=0", "--leader-elect=false",
                    f"--flex-volume-plugin-dir={folder}/plugins")

    def kubectl(self, *arguments, manifest=None):
        return output(TOOLS / "kubectl", f"--kubeconfig={self._kubeconfig}", "--warnings-as-errors",
                      f"--cache-dir={self._folder}/cache", *arguments,
                      input=json.dumps(manifest) if manifest else "")

    def _start(self, program, *arguments):
        with open(self._folder / f"{program}.log", "wb") as log:
            return self._cleanup.enter_context(
                background(TOOLS / program, *arguments, cwd=self._folder, stdout=log, stderr=log))

    def _start_etcd(self):
        clients, peers = (f"http://{HOST}:{free_port()}" for _ in range(2))
        self._start("etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}",
                    f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
                    f"--initial-cluster=default={peers}")
        return clients

    def _start_api_server(self, etcd):
        port, token = free_port(), secrets.token_hex()
        authority = Authority(self._folder / "tls")
        identity = authority.issue("api")
        (self._folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        self._kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://{HOST}:{port}", "certificate-authority": str(authority.cert)}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        return self._start(
            "kube-apiserver", f"--etcd-servers={etcd}", f"--secure-port={port}",
            f"--bind-address={HOST}", f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={identity.cert}", f"--tls-private-key-file={identity.key}",
            "--authorization-mode=RBAC", "--token-auth-file=tokens.csv",
            f"--service-account-issuer=https://{HOST}:{port}",
            f"--service-account-key-file={identity.cert}",
            f"--service-account-signing-key-file={identity.key}",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true")

    def _is_ready(self):
        assert self._api_server.poll() is None, (self._folder / "kube-apiserver.log").read_text()
        with contextlib.suppress(Refused):
            return self.kubectl("get", "--raw=/readyz") == "ok"


class Namespace:
    """A new namespace that enforces Pod Security "restricted"."""

    def __init__(self, cluster):
        self._cluster, self.name = cluster, unique()
        labels = {"pod-security.kubernetes.io/enforce": "restricted",
                  "pod-security.kubernetes.io/warn": "restricted"}
        self.create({"apiVersion": "v1", "kind": "Namespace",
                     "metadata": {"name": self.name, "labels": labels}})
        self.kubectl("create", "serviceaccount", "default")

    def kubectl(self, *arguments, **options):
        return self._cluster.kubectl(f"--namespace={self.name}", *arguments, **options)

    def create(self, manifest):
        """Returns the object as the API server admitted it."""
        return json.loads(self.kubectl("create", "-f", "-", "-o", "json", manifest=manifest))

    def list(self, kind, *options):
        return json.loads(self.kubectl("get", kind, "-o", "json", *options))["items"]

    def pods(self, app, count=1):
        """Waits for the controllers to create them."""
        def found():
            pods = self.list("pods", f"--selector=app={app}")
            return len(pods) == count and pods
        try:
            return wait_until(found)
        except TimeoutError:
            raise AssertionError(self.kubectl("get", "pods,events")) from None

    def example(self, name):
        self.kubectl("apply", "--kustomize", MANIFESTS / "examples" / name)


def named(items, name):
    [item] = [item for item in items if item["name"] == name]
    return item


def sidecar(pod):
    return named(pod["spec"]["initContainers"], "amqp-dedup")


def has_sidecar(pod):
    return any(found["name"] == "amqp-dedup" for found in pod["spec"].get("initContainers", []))


def quantity(text):
    """Bytes in a Kubernetes quantity such as 64Mi."""
    return int(text[:-2]) << {"Ki": 10, "Mi": 20, "Gi": 30}[text[-2:]]
