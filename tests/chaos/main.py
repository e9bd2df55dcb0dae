"""Kills applications, proxies, links and the broker under traffic, and counts what arrives."""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path

import report
from faults import FAULTS
from harness.broker import Broker
from harness.redis import Redis
from harness.system import wait_until
from setups import PLANS, Setup, processes

FULL = {"application": 80, "proxy": 60, "link": 74, "broker": 6}
SHORT = {"application": 5, "proxy": 2, "link": 4, "broker": 1}
RECOVERY_TIME = 120


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/chaos/run", description=__doc__)
    parser.add_argument("--short", action="store_true",
                        help=f"{sum(SHORT.values())} faults instead of {sum(FULL.values())}")
    parser.add_argument("--seed", type=int, default=1, help="decides the faults and their order")
    parser.add_argument("--keep", type=Path, metavar="FOLDER",
                        help="a new folder in which to leave the journals, logs and stores")
    return parser.parse_args()


def wait_for_all(setups, condition, what):
    try:
        wait_until(lambda: all([condition(setup) for setup in setups]), timeout=RECOVERY_TIME)
    except TimeoutError:
        late = "; ".join(setup.progress() for setup in setups if not condition(setup))
        raise TimeoutError(f"{late}: waited {RECOVERY_TIME} s for {what}") from None


def play_round(number, kind, setups, broker, open_round, chance):
    """A round's ids meet no fault but its own, which is how duplicates are put down to one."""
    open_round.value = number
    wait_for_all(setups, lambda setup: setup.is_busy_with(number), f"traffic in round {number}")
    time.sleep(chance.uniform(0, 0.05))
    FAULTS[kind](setups, broker, chance)
    open_round.value = 0
    wait_for_all(setups, Setup.is_settled, f"the end of round {number} ({kind})")


def play(schedule, setups, broker, open_round, chance):
    """Yields what went wrong with the run itself."""
    try:
        for number, kind in enumerate(schedule, 1):
            print(f"Fault {number} of {len(schedule)}: {kind}", file=sys.stderr)
            play_round(number, kind, setups, broker, open_round, chance)
        wait_for_all([setup for setup in setups if setup.plan.consumers],
                     lambda setup: setup.depth() == 0 and setup.is_settled(), "an empty queue")
    except TimeoutError as error:
        yield str(error)


def main():
    arguments = parse_arguments()
    chance = random.Random(arguments.seed)
    counts = SHORT if arguments.short else FULL
    schedule = [kind for kind, count in counts.items() for _ in range(count)]
    chance.shuffle(schedule)
    start = time.monotonic()

    with contextlib.ExitStack() as cleanup:
        folder = (arguments.keep or Path(cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="amqp-dedup-chaos-")))).resolve()
        broker = cleanup.enter_context(Broker.create(folder / "broker"))
        redis = cleanup.enter_context(Redis(folder / "redis"))
        open_round = processes.RawValue("i", 0)
        setups = [Setup(plan, folder / f"setup-{index}", broker, redis, open_round, cleanup)
                  for index, plan in enumerate(PLANS, 1)]
        broker.save_declarations()
        failures = list(play(schedule, setups, broker, open_round, chance))
        for setup in setups:
            setup.stop_applications()
            if not setup.plan.consumers:
                setup.read_queue()
        failures += report.failures(setups, schedule)
        print(report.tables(setups, schedule), end="\n\n")
        for failure in failures:
            print(f"FAILED: {failure}")

    print(f"{'Failed' if failures else 'Passed'}: seed {arguments.seed}, {len(schedule)} faults, "
          f"{time.monotonic() - start:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
