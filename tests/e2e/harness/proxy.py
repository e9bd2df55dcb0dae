"""The program under test, as a child process."""

import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from harness.system import HOST, PATIENCE, ROOT, free_port, spawn, wait_until

BINARY = Path(os.environ.get("E2E_PROXY", ROOT / "build/amqp-dedup")).resolve()
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
SAMPLE = re.compile(r"^amqp_dedup_(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def flags(options):
    """max_ids=5 gives --max-ids 5. A list repeats the flag, and None leaves it out."""
    words = []
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                words += [f"--{name.replace('_', '-')}", str(item)]
    return words


def environment(extra=None):
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith("AMQP_DEDUP_")}
    return inherited | {name: str(value) for name, value in (extra or {}).items()}


def run(*arguments, env=None, **options):
    """Runs the binary to its end, for subcommands and refusals. Returns a CompletedProcess."""
    result = subprocess.run([BINARY, *map(str, arguments)], env=environment(env), text=True,
                            errors="replace", capture_output=True, timeout=PATIENCE, **options)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


class Proxy:
    """`wrapper` is a command that execs the proxy, such as ["prlimit", "--nofile=32"]."""

    def __init__(self, folder, upstream, env=None, wrapper=(), **options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port, self.metrics_port = free_port(), free_port()
        self.url = f"amqp://{HOST}:{self.port}"
        self.env, self.wrapper = env, wrapper
        self.options = {"listen": f"{HOST}:{self.port}", "metrics": f"{HOST}:{self.metrics_port}",
                        "upstream": upstream, "store": self.folder / "store",
                        "drain_timeout": "100ms", **options}
        self.process = None
        self._exit_expected = False

    @property
    def store(self):
        return Path(self.options["store"])

    @property
    def pid(self):
        return self.process.pid

    @property
    def sanitized(self):
        return b"__asan_init" in Path(f"/proc/{self.pid}/exe").read_bytes()

    @property
    def log(self):
        """Everything that it has written, across restarts."""
        return (self.folder / "log").read_text(errors="replace")

    def start(self, **changed_options):
        self.options |= changed_options
        self._exit_expected = False
        with open(self.folder / "log", "ab") as log:
            self.process = spawn([*self.wrapper, BINARY, *flags(self.options)], cwd=self.folder,
                                 env=environment(self.env), stdout=log, stderr=log)
        wait_until(self._is_ready, "the proxy to be ready")
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=PATIENCE):
        """Waits for an exit that the test expects, and returns its status."""
        self._exit_expected = True
        return self.process.wait(timeout)

    def kill(self):
        self.process.kill()
        assert self.wait() == -signal.SIGKILL, f"the proxy had already exited:\n{self.log}"

    def stop(self):
        assert self.process.poll() is None, f"the proxy had already exited:\n{self.log}"
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, f"the proxy exited with {self.process.returncode}:\n{self.log}"

    def restart(self, **changed_options):
        self.stop()
        return self.start(**changed_options)

    def close(self):
        """Stops it, and fails on an unexpected exit or a sanitizer's report."""
        if not self.process:
            return
        try:
            if not self._exit_expected:
                self.stop()
        finally:
            self.process.kill()
            self.process.wait()
        assert not SANITIZER_REPORT.search(self.log), self.log

    def get(self, path):
        """Returns the status and the text of a page on the metrics port."""
        try:
            response = _http.open(f"http://{HOST}:{self.metrics_port}{path}", timeout=PATIENCE)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def samples(self):
        """(name without its prefix, labels as they are written, value) for each series."""
        return [(name, dict(LABEL.findall(labels)), float(value))
                for name, labels, value in SAMPLE.findall(self.get("/metrics")[1])]

    def metric(self, name, **labels):
        """The sum of the series that have these labels: metric("dropped_total", vhost="/")."""
        return sum(value for found, its_labels, value in self.samples()
                   if found == name and labels.items() <= its_labels.items())

    def wait_for_metric(self, name, value, **labels):
        try:
            wait_until(lambda: self.metric(name, **labels) == value)
        except TimeoutError:
            found = self.metric(name, **labels)
            raise AssertionError(f"{name}{labels} is {found}, not {value}") from None

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.log), f"{pattern!r} in the log")

    def _is_ready(self):
        if self.process.poll() is not None:
            raise AssertionError(f"the proxy exited with {self.wait()}:\n{self.log}")
        try:
            return self.get("/readyz")[0] == 200
        except OSError:
            return False
