"""Running the tools that tests/deploy/run installs."""

import contextlib
import subprocess

from harness.system import ROOT, spawn

BUILD = ROOT / "build/deploy"
TOOLS = BUILD / "tools/bin"


class Refused(AssertionError):
    """A command failed. The text is what it printed."""


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)
    if result.returncode:
        raise Refused(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


@contextlib.contextmanager
def background(*command, **options):
    with spawn(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()
