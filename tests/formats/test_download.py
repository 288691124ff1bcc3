"""quickdraw: sources, against a server on loopback."""

import base64
import hashlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats import download
from sketchdist.formats.read import read_file
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.sources import find

COUNT = 4000
IDS = [str(i) for i in range(COUNT)]
BODY = "".join(json.dumps({"key_id": i, "pad": "x" * 200, "drawing": [[[1], [2]]]}) + "\n" for i in IDS).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.server.body
        server.requests.append(self.headers)
        fault = server.faults.pop(0) if server.faults else None
        if self.path != "/full/simplified/The%20Eiffel%20Tower.ndjson" or fault == "busy":
            return self.send_error(503 if fault else 404)
        md5 = base64.b64encode(hashlib.md5(body).digest()).decode()
        headers = {"ETag": f'"{md5}"', "x-goog-hash": f"crc32c=AAAAAA==, md5={md5}"}
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if span and server.ranges and self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]:
            start, stop = int(span[1]), min(int(span[2]) + 1, len(body))
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(body)}"
            body = body[start:stop]
        self.send_response(206 if "Content-Range" in headers else 200)
        for key, value in {**headers, "Content-Length": len(body), **server.extra}.items():
            if value is not None:
                self.send_header(key, value)
        self.end_headers()
        body = {"drop": body[: len(body) // 2], "flip": body.replace(b"[1]", b"[7]", 1)}.get(fault, body)
        server.sent += len(body)
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(body=BODY, requests=[], faults=[], extra={}, ranges=True, sent=0)
        monkeypatch.setenv("SKETCHDIST_QUICKDRAW_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SKETCHDIST_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "PAUSES", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def ids(limit=COUNT + 1, name="the_eiffel_tower"):
    listing = find([f"quickdraw:{name}"], ReadSettings())
    found = []
    with closing(read_file(listing.files[0], listing.tally)) as chunks:
        for chunk in chunks:
            found += [sketch.id for sketch in chunk.sketches]
            if len(found) >= limit:
                break
    return found[:limit]


def cached():
    return list(storage.cache_folder("quickdraw").glob("*.download"))


def test_only_what_is_read_is_fetched_and_only_once(server):
    assert ids(100) == IDS[:100]
    assert server.sent < len(BODY) / 3
    asked = len(server.requests)
    assert (ids(100), len(server.requests)) == (IDS[:100], asked)
    assert (ids(), server.sent) == (IDS, len(BODY))
    assert all(headers["If-Range"] for headers in server.requests[1:])
    server.requests.clear()
    assert (ids(), server.requests) == (IDS, [])


@pytest.mark.parametrize("ranges", [True, False])
def test_dropped_replies_are_retried(server, ranges):
    server.ranges, server.faults = ranges, ["busy", "drop", "drop", "busy"][: 4 if ranges else 2]
    assert (ids(), server.faults) == (IDS, [])


@pytest.mark.parametrize("extra", [{}, {"Content-Length": None, "ETag": None}])
def test_a_server_that_ignores_ranges(server, extra):
    server.ranges, server.extra = False, extra
    assert (ids(100), ids(), ids()) == (IDS[:100], IDS, IDS)
    assert len(server.requests) == 2


def test_a_failed_download_resumes(server):
    server.faults = [None, None, "busy", "busy", "busy"]
    with pytest.raises(UserError, match=r"failed at byte [\d,]+ \(HTTP 503\)"):
        ids()
    assert (ids(), server.sent) == (IDS, len(BODY))


def test_readers_at_once_share_one_download(server):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ids, [COUNT + 1] * 3)) == [IDS] * 3
    assert server.sent == len(BODY)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": {"Content-Type": "text/html"}}, "web page"),
        ({"body": b"<Error>Denied</Error>\n"}, "not valid JSON"),
        ({"body": BODY[:-30]}, "cut short"),
        ({"faults": ["flip"]}, "checksum"),
    ],
)
def test_a_bad_download_is_not_kept(server, change, message):
    vars(server).update(change)
    with pytest.raises(UserError, match=message):
        ids()
    assert not cached()
    server.body, server.extra = BODY, {}
    assert ids() == IDS


def test_a_download_with_a_garbled_line_is_not_kept(server):
    server.body = BODY.replace(b'{"key_id": "5"', b"garbled")
    assert (ids(9), cached()) == (IDS[:5] + IDS[6:10], [])


def test_two_versions_are_never_joined(server):
    ids(100)
    server.body = BODY.replace(b'"key_id": "', b'"key_id": "new')
    with pytest.raises(UserError, match="has changed"):
        ids()
    assert ids() == [f"new{i}" for i in IDS]


def test_a_damaged_cache_is_fetched_again(server):
    ids(100)
    cached()[0].write_bytes(bytes(5000))
    assert ids() == IDS


def test_a_missing_file(server):
    with pytest.raises(UserError, match=r"cat\.ndjson answered HTTP 404"):
        ids(name="cat")
    assert (len(server.requests), cached()) == (1, [])
