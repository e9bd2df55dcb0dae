"""A measured figure, its target, and how both are written."""

import dataclasses
import operator
import statistics

OURS, DIRECT, HAPROXY, NGINX = "amqp-dedup", "direct", "HAProxy", "nginx"
ROUTES = (DIRECT, HAPROXY, NGINX, OURS)
CPU, RATE = "CPU s/message", "messages/s"

RELATIONS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}
TIME_STEPS = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
STEPS = {
    CPU: TIME_STEPS,
    RATE: ((1e6, "M/s"), (1e3, "k/s"), (1, "/s")),
    "s": TIME_STEPS,
    "B": ((1e9, "GB"), (1e6, "MB"), (1e3, "KB"), (1, "B")),
    "cores": ((0.01, "%"),),
}


def quantity(value, unit):
    step, suffix = next((pair for pair in STEPS[unit] if abs(value) >= pair[0]), STEPS[unit][-1])
    return f"{float(f'{value / step:.3g}'):g} {suffix}"


@dataclasses.dataclass
class Figure:
    """With `against`, the target bounds the ratio to that route. Without, the value itself."""

    label: str
    unit: str
    samples: dict  # each route's repeats
    against: str = None
    target: tuple = None  # a key of RELATIONS, and a bound

    def value(self, route=OURS):
        return statistics.median(self.samples[route])

    def text(self, route=OURS):
        return quantity(self.value(route), self.unit) if route in self.samples else ""

    def ratio(self, route=OURS):
        return self.value(route) / self.value(self.against)

    @property
    def met(self):
        relation, bound = self.target
        return RELATIONS[relation](self.ratio() if self.against else self.value(), bound)

    @property
    def ratio_text(self):
        if not self.against:
            return ""
        own_column = self.against in ROUTES
        peer = self.against if own_column else f"{self.against} ({self.text(self.against)})"
        return f"{self.ratio():.2f}× {peer}"

    @property
    def target_text(self):
        if not self.target:
            return ""
        relation, bound = self.target
        return f"{relation} {f'{bound:g}×' if self.against else quantity(bound, self.unit)}"

    @property
    def verdict(self):
        if not self.target:
            return ""
        return "met" if self.met else "missed"
