"""Runs bench-load and the real client libraries, and checks what they counted."""

import json
import os
import subprocess
from pathlib import Path

from harness import programs
from harness.proxy import flags
from harness.system import spawn

CLIENTS = Path(__file__).resolve().parent / "clients"


class Failure(Exception):
    """The run is wrong, whatever its speed."""


class WrongMessages(Failure):
    """A message was lost, or a duplicate arrived that was to be dropped."""


class Program:
    """A child that reports in lines of JSON, and ends when its standard input does."""

    def __init__(self, command, **options):
        self._command = " ".join(map(str, command))
        self._process = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              **options)

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if error:
            self._process.kill()
        self._process.communicate()
        if self._process.returncode and not error:
            raise Failure(f"exit status {self._process.returncode}: {self._command}")

    def report(self):
        line = self._process.stdout.readline()
        if not line:
            raise Failure(f"no report from: {self._command}")
        return json.loads(line)

    def ask(self):
        print(file=self._process.stdin, flush=True)
        return self.report()

    def finish(self):
        with self:
            return self.report()


def start(bench, role, seconds=None, **options):
    duration_ms = round(1000 * (seconds or bench.seconds))
    return Program([bench.build / "tests/bench/bench-load", role,
                    *flags({"duration_ms": duration_ms, **options})])


def run_client(name, port, queue, seconds):
    environment = os.environ | {"NODE_PATH": str(programs.CLIENTS / "node_modules")}
    command = programs.command(CLIENTS / name, port, queue, round(1000 * seconds))
    return Program(command, env=environment).finish()


def check(sent, received, deduplicated):
    """`received` has no "distinct" when it is the depth of a real queue."""
    if sent["sent"] == sent["unique"]:
        raise Failure(f"the run had no duplicates: {sent}")
    wanted = {"arrived": sent["unique" if deduplicated else "sent"], "distinct": sent["unique"]}
    if not received.items() <= wanted.items():
        raise WrongMessages(f"wrong messages: {received} where {wanted} was due, after {sent}")
