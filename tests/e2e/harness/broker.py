"""A throwaway RabbitMQ on loopback, for the tests, the benchmark and the demo."""

import json
import os
import subprocess
from pathlib import Path

from harness.certificates import Authority, Identity
from harness.system import HOST, free_port, is_listening, spawn, wait_until

DEBIAN_RABBITMQ = "/usr/lib/rabbitmq/bin"
USERS = ("guest", "alice", "bob", "client")  # each one's password is its name
VHOSTS = ("/", "other")
PLUGINS = ("rabbitmq_auth_mechanism_ssl", "rabbitmq_amqp1_0")
# No busy-waiting, and no epmd but the one that is started here.
ERLANG_FLAGS = "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"

CONFIG = """\
listeners.tcp.default = {host}:{port}
listeners.ssl.default = {host}:{tls_port}
distribution.listener.interface = {host}
ssl_options.cacertfile = {ca}
ssl_options.certfile = {server.cert}
ssl_options.keyfile = {server.key}
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = AMQPLAIN
auth_mechanisms.3 = EXTERNAL
load_definitions = {folder}/definitions.json
log.console = true
log.file = false
"""


class Broker:
    """The node whose files are in `folder`. Only the process that started it can stop it."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        facts = json.loads((self.folder / "broker.json").read_text())
        self.programs = Path(facts["programs"])
        self.port, self.tls_port = facts["port"], facts["tls_port"]
        self._epmd_port, self._dist_port = facts["epmd_port"], facts["dist_port"]
        self.url = f"amqp://{HOST}:{self.port}"
        self.tls_url = f"amqps://localhost:{self.tls_port}"
        self.authority = Authority(self.folder / "tls")
        # Logs in as the user "client" with SASL EXTERNAL.
        self.client_identity = Identity(self.folder / "tls/client.pem",
                                        self.folder / "tls/client.key")
        self.process = self._epmd = None

    @classmethod
    def create(cls, folder, config="", plugins=()):
        """Lays out a new node. `config` is more lines for rabbitmq.conf."""
        folder = Path(folder).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        facts = {name: free_port() for name in ("port", "tls_port", "epmd_port", "dist_port")}
        facts["programs"] = os.environ.get("E2E_RABBITMQ", DEBIAN_RABBITMQ)
        authority = Authority(folder / "tls")
        authority.issue("client")
        settings = CONFIG.format(host=HOST, folder=folder, ca=authority.cert,
                                 server=authority.issue("server"), **facts)
        (folder / "rabbitmq.conf").write_text(f"{settings}{config}\n")
        (folder / "plugins").write_text(f"[{','.join([*PLUGINS, *plugins])}].")
        (folder / "definitions.json").write_text(json.dumps(_definitions()))
        (folder / "broker.json").write_text(json.dumps(facts))
        return cls(folder)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Returns once the node takes connections. After kill() or stop(), its data is kept."""
        with open(self.folder / "log", "ab") as log:
            if not self._epmd:
                self._epmd = self._spawn("epmd", log)
                wait_until(lambda: is_listening(self._epmd_port), "epmd")
            self.process = self._spawn(self.programs / "rabbitmq-server", log)
        wait_until(self._is_up, "RabbitMQ to start", timeout=180)
        return self

    def save_declarations(self):
        """RabbitMQ saves its list of quorum queues on a timer. One that is killed before that
        comes back empty, and on 3.10 never elects a leader."""
        self.ctl("eval", "[ok = dets:sync(Table) || Table <- dets:all()].")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """An orderly shutdown, in which clients get connection.close."""
        self.process.terminate()
        self.process.wait(120)

    def restart(self):
        self.kill()
        return self.start()

    def close(self):
        for process in filter(None, (self.process, self._epmd)):
            process.kill()
            process.wait()
        self.process = self._epmd = None

    def ctl(self, *arguments, program="rabbitmqctl"):
        """Runs rabbitmqctl, which costs about a second of CPU, and returns its output."""
        result = subprocess.run([self.programs / program, "--quiet", *map(str, arguments)],
                                env=self._environment(), cwd=self.folder, text=True, timeout=120,
                                stdin=subprocess.DEVNULL, capture_output=True)
        if result.returncode:
            raise RuntimeError(f"{program} {arguments} failed:\n{result.stdout}{result.stderr}")
        return result.stdout

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _is_up(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"RabbitMQ exited:\n{self.log[-4000:]}")
        return is_listening(self.port) and is_listening(self.tls_port)

    def _spawn(self, program, log):
        return spawn([program], env=self._environment(), cwd=self.folder, stdout=log, stderr=log,
                     start_new_session=True)

    def _environment(self):
        return {
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._epmd_port),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._dist_port),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            # These two don't exist: naming them keeps the files in /etc/rabbitmq out.
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "rabbitmq-env.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_PID_FILE": str(self.folder / "pid"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_FLAGS,
            "RABBITMQ_CTL_ERL_ARGS":
                f"{ERLANG_FLAGS} -kernel inet_dist_use_interface {{127,0,0,1}}",
            # The start script then becomes the Erlang VM, so that one pid names the node.
            "RUNNING_UNDER_SYSTEMD": "true",
        }


def _definitions():
    return {
        "vhosts": [{"name": vhost} for vhost in VHOSTS],
        "users": [{"name": user, "password": user, "tags": "administrator"} for user in USERS],
        "permissions": [{"user": user, "vhost": vhost, "configure": ".*", "write": ".*",
                         "read": ".*"} for user in USERS for vhost in VHOSTS],
    }
