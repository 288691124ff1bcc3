"""Starts the workers' process group on a port that listens only on the node's own address.

Left to itself torch listens on every interface, with no authentication, even for a job on one laptop.
"""

import os
import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import torch.distributed as dist
from ray.train.torch import config as ray_torch

_server: list[dist.TCPStore] = []


@dataclass
class NodeAddressConfig(ray_torch.TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend


class _Backend(ray_torch._TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        host, port = worker_group.execute_single(0, _listen)
        backend = "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo"
        worker_group.execute(ray_torch._set_torch_distributed_env_vars)
        worker_group.execute(_join, backend, host, port, timedelta(seconds=backend_config.timeout_s))


def _listen() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    port = listener.getsockname()[1]
    _server.append(
        dist.TCPStore(host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    )
    return host, port


def _join(backend: str, host: str, port: int, timeout: timedelta) -> None:
    os.environ.update(MASTER_ADDR=host, MASTER_PORT=str(port))
    os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
    rank, workers = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = dist.TCPStore(host, port, timeout=timeout)
    dist.init_process_group(backend, store=store, rank=rank, world_size=workers, timeout=timeout)
