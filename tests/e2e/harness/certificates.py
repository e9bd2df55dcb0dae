"""A throwaway certificate authority."""

import subprocess
from pathlib import Path
from typing import NamedTuple

LOOPBACK_NAMES = "DNS:localhost,IP:127.0.0.1,IP:::1"


class Identity(NamedTuple):
    cert: Path
    key: Path


class Authority:
    """Lives in `folder`. A second Authority on the same folder is the same authority."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.cert, self.key = self.folder / "ca.pem", self.folder / "ca.key"
        if not self.cert.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            _create(Identity(self.cert, self.key), "amqp-dedup test CA")

    def issue(self, common_name, names=LOOPBACK_NAMES, folder=None):
        """A certificate that is good for a server with these names, and for a client."""
        folder = Path(folder or self.folder)
        identity = Identity(folder / f"{common_name}.pem", folder / f"{common_name}.key")
        _create(identity, common_name, "-CA", self.cert, "-CAkey", self.key,
                "-addext", "basicConstraints=critical,CA:FALSE",
                "-addext", f"subjectAltName={names}")
        return identity


def _create(identity, common_name, *options):
    subprocess.run(["/usr/bin/openssl", "req", "-x509", "-days", "30", "-noenc", "-newkey", "ec",
                    "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={common_name}",
                    "-out", identity.cert, "-keyout", identity.key, *options],
                   check=True, capture_output=True)
