"""The Go, PHP and Ruby clients, on both sides of the proxy.

Each program publishes its arguments with confirms, each under its first letter as the id. Then it
consumes one at a time, prints and acks until the last of them has come.
"""

import os
import subprocess

import pytest

from harness import programs
from harness.consumer import fill

DEBIAN_GO_LIBRARIES = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}


def launcher(file, folder):
    if not file.endswith(".go"):
        return programs.command(file)
    subprocess.run(["go", "build", "-o", folder / "smoke", programs.CLIENTS / file], check=True,
                   env=os.environ | DEBIAN_GO_LIBRARIES)
    return [folder / "smoke"]


@pytest.mark.parametrize("file", ["smoke.go", "smoke.php", "smoke.rb"])
def test_each_id_arrives_once(file, start_proxy, direct, queue, tmp_path):
    proxy = start_proxy(consume_queues=queue)
    fill(direct, queue, b"x1", b"x2")
    output = subprocess.check_output(
        [*launcher(file, tmp_path), str(proxy.port), queue, "a1", "a2", "b1", "a3", "b2", "c1"],
        text=True, timeout=120)
    assert output.split() == ["x1", "a1", "b1", "c1"]
    assert proxy.metric("dropped_total") == 3
    assert proxy.metric("deliveries_skipped_total") == 1
    assert direct.bodies(queue) == []
