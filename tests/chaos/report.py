"""The tables of a run, and the promises that it broke."""

import collections

from faults import FAULTS
from ledger import round_of


def by_fault(ids, schedule):
    return collections.Counter(schedule[round_of(message_id) - 1] for message_id in ids)


def tables(setups, schedule):
    publishing = [setup for setup in setups if not setup.plan.consumers]
    consuming = [setup for setup in setups if setup.plan.consumers]
    return "\n\n".join([
        _table("Duplicates in the queue", publishing, schedule, "duplicates", totals=True),
        _table("Handed over again", consuming, schedule, "duplicates", totals=True),
        _table("Handed over again after its ack", consuming, schedule, "after_ack")])


def failures(setups, schedule):
    for setup in setups:
        plan, ledger = setup.plan, setup.ledger
        forbidden = {"confirmed and missing": sorted(ledger.missing)}
        if plan.proxies and not plan.consumers:
            forbidden["duplicated by an application's death"] = [
                found for found in ledger.duplicates
                if schedule[round_of(found) - 1] == "application"]
        if plan.proxies and plan.consumers:
            forbidden["handed over again after its ack"] = ledger.after_ack
        for what, ids in forbidden.items():
            if ids:
                yield f"{plan.title}: {len(ids)} {what}, such as {' '.join(ids[:5])}"
        if not plan.proxies and not (ledger.after_ack if plan.consumers else ledger.duplicates):
            yield f"{plan.title}: no duplicates, so the faults hit nothing"


def _table(title, setups, schedule, field, totals=False):
    counts = [by_fault(getattr(setup.ledger, field), schedule) for setup in setups]
    rows = [["Killed", "Times", *(setup.plan.name.capitalize() for setup in setups)],
            ["---", *["--:"] * (len(setups) + 1)]]
    for kind in FAULTS:
        rows.append([kind.capitalize(), schedule.count(kind),
                     *(f"{count[kind]:,}" if setup.proxies or kind != "proxy" else "n/a"
                       for setup, count in zip(setups, counts))])
    if totals:
        rows.append(["Messages confirmed", "", *(f"{len(s.ledger.confirmed):,}" for s in setups)])
        rows.append(["**Missing**", "", *(f"**{len(s.ledger.missing):,}**" for s in setups)])
    return "\n".join([f"{title}:", "", *(f"| {' | '.join(map(str, row))} |" for row in rows)])
