"""Measures amqp-dedup beside HAProxy and nginx. docs/performance.md gives the method."""

import argparse
import contextlib
import fnmatch
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness.proxy
import report
import results
from cases import CASES
from context import Bench
from figures import HAPROXY, NGINX, OURS
from harness.system import ROOT
from load import Failure
from traffic import check_the_check

TARGETS = ("amqp-dedup", "bench-load", "store-bench")
DESCRIPTORS = 20000  # two for each of 5,000 connections, and HAProxy's reserve


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__,
                                     epilog=f"cases: {' '.join(CASES)}")
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="names or globs (default: all)")
    add("--repeats", type=int, metavar="N", help="default: 5 with a speed target, 3 without")
    add("--seconds", type=float, metavar="S", help="the length of one repeat (default: 1)")
    add("--build", type=Path, metavar="DIR", help="use this build folder, and build nothing")
    add("--binary", type=Path, metavar="FILE", help="the amqp-dedup to measure")
    add("--hold", nargs="?", const=OURS, choices=(OURS, HAPROXY, NGINX),
        help="run only this proxy, once, for 30 s, and print its pid")
    add("--perf", type=Path, metavar="FILE", help="hold for 5 s, under `perf record -o FILE`")
    add("--smoke", action="store_true", help="run briefly, and judge only deduplication")
    add("--json", type=Path, metavar="FILE", help="default: results.json in the build folder")
    add("--update-docs", action="store_true", help="put the results in docs/performance.md")
    add("--from-json", type=Path, metavar="FILE", help="measure nothing: take these results")
    arguments = parser.parse_args()

    for pattern in arguments.cases:
        if not fnmatch.filter(CASES, pattern):
            parser.error(f"no case matches {pattern}: --help lists them")
    arguments.cases = [name for name in CASES if any(fnmatch.fnmatch(name, pattern)
                                                     for pattern in arguments.cases or ["*"])]
    if any(value is not None and value <= 0 for value in (arguments.repeats, arguments.seconds)):
        parser.error("--repeats and --seconds take a number above 0")
    arguments.hold = arguments.hold or (arguments.perf and OURS)
    if arguments.hold and len(arguments.cases) != 1:
        parser.error("--hold and --perf take one case")
    if arguments.update_docs and (arguments.hold or arguments.smoke):
        parser.error("--update-docs needs a whole measurement")
    if arguments.hold or arguments.smoke:
        arguments.repeats = arguments.repeats or 1
    usual = 0.02 if arguments.smoke else 5 if arguments.perf else 30 if arguments.hold else 1
    arguments.seconds = arguments.seconds or usual
    return arguments


def build():
    folder = ROOT / "build/bench"
    print(f"Building in {folder}", flush=True)
    for command in (["-S", ROOT, "-B", folder, "-G", "Ninja", "-DAMQP_DEDUP_TESTS=ON"],
                    ["--build", folder, "--target", *TARGETS]):
        result = subprocess.run(["cmake", *command], stdout=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(result.stdout)
    return folder


def limit_descriptors():
    """The same limit everywhere, because HAProxy sizes its tables by it."""
    limit = min(DESCRIPTORS, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


def measure(bench, names):
    """Returns the results, and the names of the cases that went wrong."""
    machine = results.describe_machine(bench.folder)
    print(machine)
    measured, failed = {}, []
    for name in names:
        print(name, flush=True)
        try:
            figures = CASES[name](bench)
        except (Failure, AssertionError, TimeoutError) as failure:
            print(f"  FAILED: {failure}", flush=True)
            failed.append(name)
            continue
        figures = [figure for figure in figures if figure.samples]
        for figure in figures:
            print(report.line(figure, judge=bench.judges_speed), flush=True)
        measured[name] = results.entry(figures, machine, bench)
    return measured, failed


def run(arguments):
    arguments.build = (arguments.build or build()).resolve()
    harness.proxy.BINARY = (arguments.binary or arguments.build / "amqp-dedup").resolve()
    limit_descriptors()
    start = time.monotonic()
    # In the build folder, because /tmp is often not on a disk.
    with tempfile.TemporaryDirectory(prefix="run-", dir=arguments.build) as folder, \
            contextlib.closing(Bench(arguments, folder)) as bench:
        if arguments.smoke:
            check_the_check(bench)
        measured, failed = measure(bench, arguments.cases)
    path = arguments.json or arguments.build / "results.json"
    results.write(path, measured)
    print(f"\n{len(measured)} cases in {time.monotonic() - start:.0f} s. Results: {path}")
    if failed:
        sys.exit(f"Failed: {' '.join(failed)}")
    return path


def summarise(measured):
    judged = [(name, figure) for name, figure in results.figures_of(measured)
              if figure.target and OURS in figure.samples]
    missed = [(name, figure) for name, figure in judged if not figure.met]
    print(f"{len(judged) - len(missed)} of {len(judged)} targets met")
    for _, figure in missed:
        print(report.line(figure, judge=True))


def main():
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    measured = results.read(arguments.from_json or run(arguments))
    measured = {name: case for name, case in measured.items() if name in arguments.cases}
    if arguments.smoke:
        report.render(measured, report.PAGE.read_text())  # only to see that it still can
    elif not arguments.hold:
        summarise(measured)
    if arguments.update_docs:
        report.update_docs(measured, CASES)


if __name__ == "__main__":
    main()
