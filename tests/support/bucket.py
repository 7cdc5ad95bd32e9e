"""A real S3 server for the tests: SeaweedFS, on loopback, with nothing sent to its makers."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import uuid
from contextlib import ExitStack
from pathlib import Path

import boto3
import psutil
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from support.sites import lacking, wait_for

_INSTALLED = Path(__file__).parents[2] / ".venv-seaweedfs" / "bin" / "weed"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
PUBLIC = "open-to-all"
"""The one bucket that can be read without a key."""


def addresses_of(process):
    """Each host that a process listens on or is connected to."""
    found = psutil.Process(process.pid).net_connections()
    return {end.ip for each in found for end in (each.laddr, each.raddr) if end}


class Seaweed(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.program = str(_INSTALLED) if _INSTALLED.exists() else shutil.which("weed")
        if not self.program:
            lacking("SeaweedFS is not installed; run `make test-machines`")
        self.folder, self.process, self.secret = folder, None, secrets.token_hex(16)
        self.ports = {name: self.reserve_port() for name in _PORTS}
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        keys = {"site": ["Admin", "Read", "Write", "List"], "reader": ["Read", "List"]}
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": self.secret}], "actions": actions}
            for name, actions in keys.items()
        ]
        identities.append({"name": "anonymous", "actions": [f"Read:{PUBLIC}"]})
        (folder / "keys.json").write_text(json.dumps({"identities": identities}))
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id="site",
            aws_secret_access_key=self.secret,
            config=Config(defaults_mode="standard", proxies={}, retries={"total_max_attempts": 1}),
        )
        self.callback(self.kill)

    def reserve_port(self):
        """Linux gives a bound port to nobody else who asks for a free one, and still lets the server listen on it."""
        held = self.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]

    def start(self):
        options = {
            **self.ports,
            "dir": ".",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 200,
            "volume.minFreeSpace": "10MiB",
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.localSocket": "s3.sock",
            "s3.config": "keys.json",
            "s3.port.iceberg": 0,
        }
        command = [self.program, "-logdir=.", "server", *(f"-{name}={value}" for name, value in options.items())]
        log = self.folder / "log"
        with log.open("a") as file:
            # It would take settings and keys from the home folder and the environment.
            plain = {"HOME": str(self.folder), "PATH": os.defpath}
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=file, stderr=file, env=plain)

        def takes_files():
            assert self.process.poll() is None, log.read_text()[-3000:]
            try:
                if PUBLIC not in [each["Name"] for each in self.client.list_buckets()["Buckets"]]:
                    self.client.create_bucket(Bucket=PUBLIC)
                return self.client.put_object(Bucket=PUBLIC, Key="ready", Body=b"yes")
            except (BotoCoreError, ClientError):
                return False

        wait_for(takes_files, "SeaweedFS to start", 300)
        assert addresses_of(self.process) == {"127.0.0.1"}

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            # No option moves these.
            for name, port in self.ports.items():
                Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def variables(self, bucket=None):
        """For a site, with a new bucket unless one is named."""
        if bucket is None:
            self.client.create_bucket(Bucket=(bucket := f"photos-{uuid.uuid4().hex[:8]}"))
        given = {"BUCKET": bucket, "ENDPOINT": self.endpoint, "ACCESS_KEY": "site", "SECRET_KEY": self.secret}
        return {f"SMALLCROWD_S3_{name}": value for name, value in given.items()}

    def files(self, site):
        """The content of each file in a site's bucket."""
        bucket = site.env["SMALLCROWD_S3_BUCKET"].partition("/")[0]
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        keys = [each["Key"] for page in pages for each in page.get("Contents", ())]
        return {key: self.client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}
