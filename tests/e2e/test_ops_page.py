"""The status page, in Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness.system import HOST, free_port, unique, wait_until

QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"]


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in QUIET + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = Service(shutil.which("chromedriver"), port=free_port())
    return webdriver.Chrome(service=service, options=options)


@pytest.fixture
def browser():
    with start_browser() as started:
        yield started


def test_the_page_follows_the_proxy(start_proxy, connect, direct, queue, browser):
    def texts(selector):
        return browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(found => found.textContent)",
            selector)

    def heights(series):
        return set(browser.execute_script(
            "return [...document.querySelector(arguments[0]).points].map(point => point.y)",
            f"polyline.{series}"))

    proxy = start_proxy(max_ids=1000, consume_queues=queue)
    browser.get(f"http://{HOST}:{proxy.metrics_port}/")
    wait_until(lambda: texts("#dropped-rate") == ["0"], "two readings")
    assert texts("#window") == ["10m"] and texts("#exchanges tr") == []

    exchange = direct.exchange("fanout", name=unique('<img src=x> "é" \\'))
    direct.bind(queue, exchange)
    client = connect(proxy)
    for index in range(400):
        client.publish("", exchange=exchange, message_id=f"private-{index % 100}")
    client.outcomes()
    wait_until(lambda: texts("#exchanges td") == ["/", exchange, "100", "0", "300", "0", "75.0%"])
    assert texts("#forwarded, #dropped, #connections") == ["100", "300", "1"]
    assert len(heights("dropped")) > 1 and len(heights("forwarded")) > 1
    # With --consume-queues each publish leaves two records.
    assert browser.execute_script("return document.querySelector('meter').value") == 0.2
    assert texts("#store")[0].startswith("200 of 1,000 ids")

    client.get(queue, no_ack=True)
    wait_until(lambda: texts("#queues td")[:3] == ["/", queue, "1"])
    assert texts("img") == [] and "private-" not in browser.page_source
    assert browser.get_log("browser") == []
    fetched = browser.execute_script("return performance.getEntriesByType('resource')")
    assert {entry["name"] for entry in fetched} == {browser.current_url + "metrics"}

    proxy.stop()
    wait_until(lambda: "not answering" in "".join(texts("#alerts p")))
    proxy.start()
    wait_until(lambda: texts("#alerts p") == [] and texts("#dropped") == ["0"])
