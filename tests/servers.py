"""Servers for tests, all on loopback: a real MinIO and Prometheus, a faulty proxy, and a Quick, Draw! mirror."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlencode

import pytest

KEY, SECRET = "test-access-key", "test-secret-7d1f0c"
INFRA = Path(__file__).resolve().parents[1] / "infra"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def installed(name):
    """The path of one of Prometheus's programs."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; Debian's package prometheus has it")


@contextmanager
def running_minio(folder):
    """Yields the port of a MinIO that keeps its objects in `folder`."""
    places = os.pathsep.join([os.path.join(sys.prefix, "minio", "bin"), os.environ.get("PATH", "")])
    program = shutil.which("minio", path=places)
    if not program:
        pytest.skip("MinIO is neither in .venv/minio nor on PATH; `make minio` installs it")
    port = free_port()
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    words = [program, "server", f"{folder}/objects", "--address", f"127.0.0.1:{port}"]
    with _running(words, settings, folder, port, "/minio/health/cluster"):
        yield port


@contextmanager
def running_prometheus(folder, target):
    """With the project's own configuration, sped up. Yields a function from an API's name and fields to its answer."""
    program, port, config = installed("prometheus"), free_port(), folder / "prometheus.yml"
    shutil.copytree(INFRA / "prometheus", folder)
    config.write_text(config.read_text().replace("interval: 10s", "interval: 1s"))
    (folder / "targets.yml").write_text((folder / "targets.yml").read_text().replace("127.0.0.1:9477", target))
    words = [program, f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]

    def ask(api, **fields):
        status, body = _get(port, f"/api/v1/{api}?{urlencode(fields)}")
        assert status == 200, (fields, body)
        return json.loads(body)["data"]

    with _running([*words, f"--web.listen-address=127.0.0.1:{port}"], {}, folder, port, "/-/ready"):
        yield ask


@contextmanager
def _running(words, settings, folder, port, health):
    with open(f"{folder}/log", "w+") as log:
        process = subprocess.Popen(words, env=os.environ | settings, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 60
            while not _is_ready(port, health):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{words[0]} did not start:\n{log.read()}")
                time.sleep(0.05)
            yield
        finally:
            process.kill()
            process.wait()


def _is_ready(port, path):
    with suppress(OSError):
        return _get(port, path)[0] == 200
    return False


def _get(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read()


@pytest.fixture(scope="session")
def minio(isolated, tmp_path_factory):
    """The port of the suite's MinIO."""
    with running_minio(tmp_path_factory.mktemp("minio")) as port:
        yield port


@pytest.fixture
def s3(minio, monkeypatch):
    """A new, empty `s3://bucket`, with the AWS_* variables set for this process and those that it starts."""
    for name, value in aws_settings(minio).items():
        monkeypatch.setenv(name, value)
    return new_bucket()


def aws_settings(port):
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_DEFAULT_REGION": "us-east-1"}
    return keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1"}


def new_bucket(name=None):
    import boto3

    bucket = name or f"test-{uuid.uuid4().hex[:12]}"
    boto3.Session().client("s3").create_bucket(Bucket=bucket)
    return f"s3://{bucket}"


class _Handler(BaseHTTPRequestHandler):
    def reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(body)
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler, **state):
    """Yields a server with `state` as attributes, its `url`, and the bytes of content that it has `sent`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, sent=0, url=f"http://127.0.0.1:{server.server_port}")
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Proxy(_Handler):
    protocol_version = "HTTP/1.1"  # which answers an upload's "Expect: 100-continue"

    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.admits(self):
            self.close_connection = True
            return
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as connection:
            connection.request(self.command, self.path, content, dict(self.headers))
            answer = connection.getresponse()
            body = answer.read()
        fault = self.server.faults.pop(0) if self.command == "GET" and self.server.faults else None
        if fault == "busy":
            return self.reply(503, {"Content-Length": 0}, b"")
        half = len(body) // 2
        if fault:
            body = body[:half] + {"drop": b"", "flip": bytes([body[half] ^ 1]) + body[half + 1 :]}[fault]
        headers = {name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"}
        self.reply(answer.status, headers | {"Connection": "close"}, body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


def running_proxy(minio):
    """Stands before MinIO, and spoils the next GETs as its list `faults` says: "drop", "flip" or "busy".

    It hangs up on any request for which its function `admits` is false.
    """
    return serving(_Proxy, target=minio, faults=[], admits=lambda request: True)


@pytest.fixture
def proxy(s3, minio, monkeypatch):
    with running_proxy(minio) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


class Mirror(_Handler):
    def do_GET(self):
        body = self.server.content(unquote(self.path).removeprefix("/full/simplified/").removesuffix(".ndjson"))
        first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups())
        part = body[first : last + 1]
        span = f"bytes {first}-{first + len(part) - 1}/{len(body)}"
        self.reply(206, {"Content-Range": span, "Content-Length": len(part), "ETag": '"1"'}, part)


@pytest.fixture
def mirror(monkeypatch):
    """Serves `quickdraw:` sources. Set its `content` to a function from a category to that file's bytes."""
    with serving(Mirror) as server:
        monkeypatch.setenv("SKETCHDIST_QUICKDRAW_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
