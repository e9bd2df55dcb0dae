"""Runs the client programs in tests/e2e/clients, each by its file name."""

import atexit
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.system import ROOT, spawn

CLIENTS = ROOT / "tests/e2e/clients"
JARS = ":".join(f"/usr/share/java/{name}.jar" for name in ("amqp-client", "slf4j-api", "slf4j-nop"))
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
INTERPRETERS = {".js": "node", ".py": sys.executable, ".php": "php", ".rb": "ruby"}


def command(name, *arguments):
    return [*_launcher(CLIENTS / name), *map(str, arguments)]


def start(name, *arguments, **options):
    """Returns a Popen whose standard output is a text pipe."""
    return spawn(command(name, *arguments), **{"stdout": subprocess.PIPE, "text": True, **options})


def run(name, *arguments, timeout=120, **options):
    """Runs a program to its successful end, and returns its standard output."""
    result = subprocess.run(command(name, *arguments), capture_output=True, text=True,
                            timeout=timeout, **options)
    assert result.returncode == 0, f"{name} exited with {result.returncode}:\n{result.stderr}"
    return result.stdout


@functools.cache
def _launcher(source):
    if source.suffix in INTERPRETERS:
        return [INTERPRETERS[source.suffix], source]
    built = Path(tempfile.mkdtemp(prefix="amqp-dedup-client-"))
    atexit.register(shutil.rmtree, built)
    if source.suffix == ".java":
        subprocess.run(["javac", *(f"-J{flag}" for flag in QUICK_JVM), "-cp", JARS, "-d", built,
                        source], check=True)
        return ["java", *QUICK_JVM, "-cp", f"{JARS}:{built}", source.stem]
    assert source.suffix == ".c", f"no way to run {source.name}"
    subprocess.run(["cc", "-O1", "-Wall", "-Wextra", "-Wconversion", "-Werror", source,
                    "-o", built / source.stem, "-lrabbitmq"], check=True)
    return [built / source.stem]
