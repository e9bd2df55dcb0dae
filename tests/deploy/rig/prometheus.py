"""A real Prometheus on loopback, with the project's alert rules."""

import json
import urllib.parse
import urllib.request

from harness.system import HOST, PATIENCE, ROOT, free_port, wait_until
from rig.commands import background

MONITORING = ROOT / "deploy/monitoring"

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    """Scrapes `proxies`, a dict whose keys become the instance labels."""

    def __init__(self, folder, cleanup, proxies):
        self._address = f"{HOST}:{free_port()}"
        targets = [{"targets": [f"{HOST}:{proxy.metrics_port}"], "labels": {"instance": name}}
                   for name, proxy in proxies.items()]
        (folder / "prometheus.yaml").write_text(json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(MONITORING / "alerts.yaml")],
            "scrape_configs": [{"job_name": "sidecars", "static_configs": targets}]}))
        cleanup.enter_context(background(
            "prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb",
            "--log.level=warn", f"--web.listen-address={self._address}", cwd=folder))
        wait_until(lambda: self._targets_up() == len(proxies), "the first scrapes")

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with _http.open(url, timeout=PATIENCE) as response:
            return json.load(response)["data"]

    def values(self, query):
        return [float(found["value"][1]) for found in self.get("query", query=query)["result"]]

    def alerts(self):
        """(name, instance) of each that is pending or firing."""
        return {(alert["labels"]["alertname"], alert["labels"]["instance"])
                for alert in self.get("alerts")["alerts"]}

    def _targets_up(self):
        try:
            return sum(self.values("up"))
        except OSError:
            return 0
