"""Starts the workers' process group on a port that listens only on the node's own address.

Left to itself torch listens on every interface, with no authentication, even for a job on one laptop. Ray Train's
controller loads this module at every start, so it leaves importing torch to the workers.
"""

import os
import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
from ray.train.backend import Backend, BackendConfig

from sketchdist import startup

CONNECTING = timedelta(seconds=60)

_server: list[Any] = []


@dataclass
class NodeAddressConfig(BackendConfig):
    backend: str
    timeout: timedelta

    @property
    def backend_cls(self) -> type:
        return _Backend


class _Backend(Backend):
    """The group is never taken down in order, which hangs once a worker is lost. It ends with its processes."""

    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        host, port = worker_group.execute(_prepare)[0]
        worker_group.execute(_join, backend_config.backend, host, port, backend_config.timeout)


def _prepare() -> tuple[str, int] | None:
    """Rank 0 listens, and says where."""
    startup.collect_less()
    from ray.train.torch.config import _set_torch_distributed_env_vars
    from torch.distributed import TCPStore

    _set_torch_distributed_env_vars()
    if int(os.environ["RANK"]):
        return None
    host = ray.util.get_node_ip_address()
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    port = listener.getsockname()[1]
    _server.append(TCPStore(host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()))
    return host, port


def _join(backend: str, host: str, port: int, timeout: timedelta) -> None:
    import torch.distributed as dist

    os.environ.update(MASTER_ADDR=host, MASTER_PORT=str(port))
    os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
    rank, workers = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = dist.TCPStore(host, port, timeout=CONNECTING)
    store.set_timeout(timeout)
    dist.init_process_group(backend, store=store, rank=rank, world_size=workers, timeout=timeout)
