"""Blocks fetched from S3, kept on this node's disk up to a size."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from sketchdist import storage
from sketchdist.stored import sha256

SLACK = 0.05


class BlockCache:
    """Files named by their checksum, so that none can be stale, and shared by all the node's processes.

    A process trims the folder, least recently used first, whenever it has added `SLACK` of the limit.
    """

    def __init__(self, limit: float) -> None:
        self.folder, self.limit = storage.cache_folder("blocks"), limit
        self._room = 0.0
        self._lock = threading.Lock()

    def get(self, checksum: str, fetch: Callable[[], bytes]) -> bytes:
        path = self.folder / checksum
        with suppress(OSError):
            data = path.read_bytes()
            if sha256(data).startswith(checksum):
                os.utime(path)
                return data
        data = fetch()
        if len(data) <= self.limit * SLACK:
            with suppress(OSError), self._lock:  # a full or read-only disk costs speed, not the job
                if len(data) > self._room:
                    self._trim()
                self._room -= len(data)
                storage.write(str(path), data, durable=False)
        return data

    def _trim(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        files = []
        for item in os.scandir(self.folder):
            with suppress(FileNotFoundError):
                files.append((item.stat().st_mtime_ns, item.stat().st_size, item.path))
        excess = sum(size for _, size, _ in files) - self.limit * (1 - SLACK)
        for _, size, path in sorted(files):
            if excess <= 0:
                break
            storage.remove(path)
            excess -= size
        self._room = self.limit * SLACK
