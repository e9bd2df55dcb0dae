"""The results of a run as JSON: for each case, its figures and where they were measured."""

import datetime
import json
import os
import platform
import re
import subprocess
from pathlib import Path

from figures import Figure
from harness.system import ROOT


def _output(*command):
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    return (result.stdout + result.stderr).strip()


def _version(*command):
    return re.search(r"\d+(\.\d+)+", _output(*command))[0]


def describe_machine(folder):
    processor = re.search(r"^Model name:\s*(.+)", _output("env", "LC_ALL=C", "lscpu"), re.MULTILINE)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    filesystem = _output("findmnt", "--noheadings", "--output", "FSTYPE", "--target", folder)
    return (f"{len(os.sched_getaffinity(0))} cores of {processor[1]}, {memory / 2**30:.0f} GiB, "
            f"{filesystem}, Linux {platform.release().split('-')[0]}, "
            f"HAProxy {_version('/usr/sbin/haproxy', '-v')}, "
            f"nginx {_version('/usr/sbin/nginx', '-v')}, "
            f"Redis {_version('redis-server', '--version')}")


def entry(figures, machine, bench):
    return {"date": datetime.date.today().isoformat(), "machine": machine, "smoke": bench.smoke,
            "seconds": bench.seconds, "rabbitmq": bench.rabbitmq_version,
            "figures": [vars(figure) for figure in figures]}


def figures_of(results):
    return [(name, Figure(**fields)) for name, case in results.items()
            for fields in case["figures"]]


def read(path):
    return json.loads(Path(path).read_text(), parse_float=lambda text: float(f"{float(text):.5g}"))


def write(path, results):
    """One case a line, so that a diff shows which were measured again."""
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in results.items())
    Path(path).write_text(f"{{\n{lines}\n}}\n")
