"""Turns results into lines for the terminal, and into the tables and plot of the docs."""

import re

import plot
import results
from figures import CPU, OURS, RATE, ROUTES, quantity
from harness.system import ROOT

PAGE = ROOT / "docs/performance.md"
PLOT = ROOT / "docs/performance.svg"
PUBLISHED = ROOT / "tests/bench/results.json"

# Each figure stands in the first table that takes it.
TABLES = {
    "cpu-targets": lambda figure: figure.target and figure.unit == CPU,
    "rate-targets": lambda figure: figure.target and figure.unit == RATE,
    "cpu": lambda figure: figure.unit == CPU,
    "rates": lambda figure: figure.unit == RATE,
    "footprint": lambda figure: True,
}


def line(figure, judge):
    kind = {CPU: ", CPU", RATE: ", rate"}.get(figure.unit, "")
    parts = [f"{route} {figure.text(route)}" for route in ROUTES if route in figure.samples]
    if len(ours := figure.samples.get(OURS, ())) > 1:
        parts[-1] += f" ({quantity(min(ours), figure.unit)} to {quantity(max(ours), figure.unit)})"
    parts += [figure.ratio_text, judge and figure.target and
              f"target {figure.target_text}: {figure.verdict.upper()}"]
    return f"  {figure.label}{kind}: {' | '.join(filter(None, parts))}"


def _table(named_figures):
    if not named_figures:
        return ""
    header = ["Work", "Case", *ROUTES, "Ratio", "Target", "Result"]
    rule = ["---", "---", *["--:"] * len(ROUTES), "---", "---", "---"]
    rows = [[figure.label, f"`{name}`", *map(figure.text, ROUTES), figure.ratio_text,
             figure.target_text, figure.verdict.replace("missed", "**missed**")]
            for name, figure in named_figures]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return "".join(f"| {' | '.join(row[column] for column in used)} |\n"
                   for row in [header, rule, *rows])


def _machines(cases):
    dates = {}
    for case in cases.values():
        dates.setdefault(case["machine"], set()).add(case["date"])
    brokers = sorted({case["rabbitmq"] for case in cases.values()} - {None})
    text = "".join(f"Measured on {', '.join(sorted(days))}: {machine}.\n"
                   for machine, days in dates.items())
    return text + (f"RabbitMQ is {' or '.join(brokers)}.\n" if brokers else "")


def _fill(page, marker, text):
    pattern = f"(<!-- {marker} -->\n).*?(<!-- /{marker} -->)"
    page, count = re.subn(pattern, lambda match: match[1] + text + match[2], page, flags=re.DOTALL)
    if count != 1:
        raise SystemExit(f"{PAGE} needs one pair of `{marker}` markers")
    return page


def update_docs(fresh, order):
    """Cases that are not in `fresh` keep their published figures."""
    if any(case["smoke"] for case in fresh.values()):
        raise SystemExit("the figures of a smoke run are not for the docs")
    merged = (results.read(PUBLISHED) if PUBLISHED.exists() else {}) | fresh
    cases = {name: merged[name] for name in order if name in merged}
    page, picture = render(cases, PAGE.read_text())
    results.write(PUBLISHED, cases)
    PAGE.write_text(page)
    PLOT.write_text(picture)


def render(cases, page):
    """Returns the page with its tables filled in, and the plot."""
    named_figures = results.figures_of(cases)
    tables = {marker: [] for marker in TABLES}
    for name, figure in named_figures:
        marker = next(marker for marker, takes in TABLES.items() if takes(figure))
        tables[marker].append((name, figure))
    for marker, rows in tables.items():
        page = _fill(page, marker, _table(rows))
    page = _fill(page, "machine", _machines(cases))
    page = _fill(page, "plot", f"![{plot.TITLE}]({PLOT.name})\n")
    return page, plot.draw([figure for _, figure in tables["cpu-targets"]])
