"""The .deb, installed in a throwaway Debian that has none of its libraries."""

import contextlib

import pytest

from harness.system import HOST, unique
from rig.commands import BUILD, output
from rig.containers import RUN_OPTIONS, Container, podman

INSTALL = ("apt-get -qq update && "
           "DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends /*.deb")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "-B", folder, cwd=BUILD / "release")
    [path] = folder.glob("amqp-dedup_*.deb")
    return path


def test_it_holds_the_binary_and_only_files_of_its_own(package):
    files = [line.split() for line in output("dpkg-deb", "--contents", package).splitlines()]
    assert {owner for _, owner, *_ in files} == {"root/root"}
    assert [(mode, path) for mode, *_, path in files if not path.endswith("/")] == [
        ("-rwxr-xr-x", "./usr/bin/amqp-dedup")]


def test_it_installs_and_does_the_main_job(package, debian, cleanup, start_network, send_ten):
    name = unique("amqp-dedup-test")
    cleanup.callback(podman, "rm", "--force", "--ignore", name)
    podman("run", *RUN_OPTIONS, f"--name={name}", "--network=host",
           f"--volume={package}:/{package.name}:ro", debian, "/bin/sh", "-c", INSTALL)
    podman("commit", name, name)
    cleanup.callback(podman, "rmi", name)

    variables = {"AMQP_DEDUP_UPSTREAM": "amqp://rabbitmq", "AMQP_DEDUP_METRICS": "0.0.0.0:9673"}
    container = cleanup.enter_context(contextlib.closing(Container(
        name, start_network(), ["--user=nobody", "--workdir=/tmp", '--entrypoint=["amqp-dedup"]'],
        variables, (HOST, 5673), 9673))).start()
    version = output("dpkg-deb", "--field", package, "Version").strip()
    assert version in container.execute("amqp-dedup", "--version").split()
    assert send_ten(container) == [b"0"]
