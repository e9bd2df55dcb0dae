"""The image, built with no registry, and containers of it."""

import json
import re
import subprocess
from pathlib import Path

from harness.proxy import Proxy
from harness.system import ROOT, unique, wait_until
from rig.commands import output
from rig.network import POD_ADDRESS

PODMAN = ["podman", "--runtime=runc"]
# Podman's own limits are above what a sandboxed root may set.
RUN_OPTIONS = ["--pull=never", "--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
HARDENED = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=all",
            "--security-opt=no-new-privileges"]
BASE, IMAGE = "amqp-dedup-test-base", "amqp-dedup-test"
# As dpkg is set up in Debian's slim images.
SLIM = ["force-unsafe-io", "path-exclude=/usr/share/man/*", "path-exclude=/usr/share/locale/*",
        "path-exclude=/usr/share/doc/*", "path-include=/usr/share/doc/*/copyright"]


def podman(*arguments, **options):
    return output(*PODMAN, *arguments, **options)


def make_base(folder):
    """A minimal Debian 12 that stands in for debian:bookworm-slim. Later runs reuse it."""
    if subprocess.run([*PODMAN, "image", "exists", BASE]).returncode:
        output("mmdebstrap", "--variant=minbase", "--mode=root",
               *(f"--dpkgopt={option}" for option in SLIM), "bookworm", folder / "base.tar")
        podman("import", folder / "base.tar", BASE)
    return BASE


def build_image(base):
    output("buildah", "build", "--runtime=runc", "--pull-never", "--network=host",
           f"--build-arg=BASE={base}", f"--tag={IMAGE}", ROOT)
    return IMAGE


class Container(Proxy):
    """The proxy in a container of `network`. `options` are for `podman run`.

    Its clients come to `listen`, a host and port, and its metrics are read at the pod's address.
    """

    def __init__(self, image, network, options, variables, listen, metrics_port):
        self.name = unique("amqp-dedup-test")
        self.port = network.expose(*listen)
        self.metrics_port = network.expose(POD_ADDRESS, metrics_port)
        podman("create", *RUN_OPTIONS, f"--name={self.name}", f"--network=ns:{network.path}",
               "--log-driver=k8s-file", f"--volume={network.resolv_conf}:/etc/resolv.conf:ro",
               *(f"--env={name}={value}" for name, value in variables.items()), *options, image)

    @property
    def state(self):
        return json.loads(podman("inspect", self.name))[0]["State"]

    @property
    def log(self):
        return subprocess.run([*PODMAN, "logs", self.name], text=True, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT).stdout

    def status(self, field):
        """A number from the process's /proc status, such as RssAnon in KiB."""
        text = Path(f"/proc/{self.state['Pid']}/status").read_text()
        return int(re.search(rf"^{field}:\s+(\d+)", text, re.MULTILINE)[1])

    def start(self):
        podman("start", self.name)
        wait_until(self._is_ready, "the container to be ready")
        return self

    def execute(self, *command):
        """As `kubectl exec` does it: no shell, and no entry point."""
        return podman("exec", self.name, *command)

    def kill(self):
        podman("kill", self.name)
        podman("wait", self.name)

    def stop(self):
        podman("stop", "--time=30", self.name)
        assert self.state["ExitCode"] == 0, self.log

    def close(self):
        print(f"Log of {self.name}:\n{self.log}")
        podman("rm", "--force", "--time=0", "--volumes", self.name)

    def _is_ready(self):
        try:
            return self.get("/readyz")[0] == 200
        except OSError:
            assert self.state["Running"], self.log
            return False


def memory_limit(size):
    return [f"--memory={size}", f"--memory-swap={size}"]
