"""The alert rules, the dashboard and the PodMonitor."""

import contextlib
import json
import math
import re
import signal
from pathlib import Path

import pytest
import yaml

from harness.system import free_port, unique, wait_until
from rig import workloads
from rig.cluster import named, sidecar
from rig.commands import output
from rig.prometheus import MONITORING, Prometheus

CASES = Path(__file__).with_name("alert_cases.yaml")
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
# What Grafana puts in their place, with "All" chosen.
VARIABLES = {"$__rate_interval": "1m", "$__range": "3h"} | {
    f"${variable['name']}": variable["allValue"]
    for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"}


def expand(query):
    return re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], query)


def test_the_rules_pass_their_cases():
    output("promtool", "test", "rules", CASES)


def test_each_alert_has_a_case_and_a_row_in_the_docs():
    alerts = {rule["alert"] for rule in RULES}
    assert alerts == {check["alertname"] for case in yaml.safe_load(CASES.read_text())["tests"]
                      for check in case["alert_rule_test"] if check.get("exp_alerts")}
    docs = (MONITORING / "../../docs/monitoring.md").read_text()
    assert alerts == set(re.findall(r"^\| `(AmqpDedup\w+)`", docs, re.MULTILINE))


def test_the_podmonitor_selects_the_sidecar(namespace):
    monitor = yaml.safe_load((MONITORING / "podmonitor.yaml").read_text())["spec"]
    namespace.example("replicas")
    namespace.pods("checkout", 3)
    namespace.pods("valkey")
    namespace.create(workloads.pod())
    selector = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
    pods = namespace.list("pods", f"--selector={selector}")
    [endpoint] = monitor["podMetricsEndpoints"]
    assert [named(sidecar(pod)["ports"], endpoint["port"])["containerPort"]
            for pod in pods] == [9673] * 4


@pytest.fixture
def busy_prometheus(start_proxy, start_replica, connect, direct, queue, folder, cleanup):
    """It has scraped a dropping and an observing proxy before and after duplicates both ways."""
    proxies = {"dropping": start_replica(consume_queues=queue),
               "observing": start_proxy(consume_queues=queue, mode="observe", window="7d")}

    def send_traffic():
        for proxy in proxies.values():
            client = connect(proxy)
            for message_id in [unique(), unique()] * 2 + [None]:
                assert client.publish_confirmed(queue, b"body", message_id=message_id) == "ack"
            direct.drain(queue)
            for message_id in [unique()] * 2:
                direct.publish(queue, message_id=message_id)
            while client.get(queue, no_ack=True):
                pass
            client.close()

    send_traffic()
    prometheus = Prometheus(folder, cleanup, proxies)
    send_traffic()
    wait_until(lambda: prometheus.values("amqp_dedup_deliveries_would_skip_total > 1")
               and prometheus.values("amqp_dedup_deliveries_skipped_total > 1"), "a scrape")
    return prometheus


def test_every_dashboard_query_returns_data(busy_prometheus):
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert busy_prometheus.get(f"label/{label}/values", **{"match[]": expand(series)})

    highest = {}
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            results = busy_prometheus.get("query", query=expand(target["expr"]))["result"]
            values = [float(result["value"][1]) for result in results]
            assert values and all(map(math.isfinite, values)), target
            legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            # The default exchange has an empty name, which Prometheus stores as no label.
            assert all(legend - {"exchange"} <= result["metric"].keys() for result in results)
            highest[panel["title"]] = max(highest.get(panel["title"], 0), *values)

    assert highest["Proxies"] == 2
    assert highest["Shortest effective window"] == 600
    assert {title for title, value in highest.items() if value == 0} <= {
        "Failing stores", "Store trouble", "Connection failures", "Connections",
        "Unsettled first copies"}


def test_healthy_proxies_have_every_series_of_the_rules_and_raise_none(busy_prometheus):
    for rule in RULES:
        for selector in re.findall(r"amqp_dedup_\w+(?:\{.*?\})?", rule["expr"]):
            assert busy_prometheus.values(selector), selector
        assert busy_prometheus.values(rule["expr"]) == [], rule["alert"]


def test_real_trouble_raises_its_alert_and_no_other(start_proxy, connect, queue, folder, cleanup):
    config = folder / "dedup.ini"
    config.write_text("")
    proxies = {"full": start_proxy(max_ids=100), "one-id": start_proxy(), "no-id": start_proxy(),
               "cut-off": start_proxy(upstream=f"amqp://127.0.0.1:{free_port()}"),
               "alone": start_proxy(shared_store=f"redis://127.0.0.1:{free_port()}"),
               "misconfigured": start_proxy(config=config), "killed": start_proxy()}
    ids = {"full": unique, "alone": unique, "one-id": lambda: "same", "no-id": lambda: None}

    def send_traffic():
        for name, next_id in ids.items():
            client = connect(proxies[name])
            for _ in range(300):
                client.publish(queue, message_id=next_id())
            assert set(client.outcomes()) == {"ack"}

    send_traffic()
    prometheus = Prometheus(folder, cleanup, proxies)
    send_traffic()
    with pytest.raises((EOFError, ConnectionError)):
        connect(proxies["cut-off"])
    config.write_text("window = soon\n")
    proxies["misconfigured"].signal(signal.SIGHUP)
    proxies["killed"].kill()

    expected = {("AmqpDedupWindowCutShort", "full"), ("AmqpDedupNoIds", "no-id"),
                ("AmqpDedupDroppingNearlyEverything", "one-id"), ("AmqpDedupDown", "killed"),
                ("AmqpDedupBrokerUnreachable", "cut-off"), ("AmqpDedupSharedStoreFailing", "alone"),
                ("AmqpDedupReloadFailed", "misconfigured")}
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: prometheus.alerts() == expected)
    assert prometheus.alerts() == expected
