"""Makes a Ray that we start keep to this machine.

Even with usage statistics off, a head's dashboard process asks cloud metadata addresses who its provider is, unless
~/ray_bootstrap_config.yaml exists. That one process is therefore given a home folder of ours, with such a file. Jobs
and workers keep the user's own home, and so their credentials and caches.

Run as a module, this is `ray start` with those precautions.
"""

import functools
import os
import site
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sketchdist import storage

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # or it reports that reporting is off
    "RAY_PROMETHEUS_HOST": "DISABLED",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the node's address becomes 127.0.0.1, on Linux too
    "RAY_worker_niceness": "0",  # Ray's default lets any other program on a laptop starve the job
    "RAY_JOB_STOP_WAIT_TIME_S": "60",  # for `ray job stop` to wait for a checkpoint
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def on_loopback() -> Iterator[None]:
    """Inside this, Ray takes 127.0.0.1 as it is. Otherwise it puts the machine's own address in its place."""
    from ray._private import ray_constants

    clustered, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = clustered


@contextmanager
def private_ray() -> Iterator[None]:
    """Start a head inside this. It has token authentication, with the user's token, which is made if there is none."""
    with environment(ENVIRONMENT), on_loopback():
        from ray._private import services
        from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

        ensure_token_if_auth_enabled(create_token_if_missing=True)
        home = storage.cache_folder("ray-home")
        storage.write(str(home / "ray_bootstrap_config.yaml"), "{}\n")
        apart = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}
        if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ):
            apart["RAY_AUTH_TOKEN_PATH"] = str(Path.home() / ".ray" / "auth_token")
        start_dashboard = services.start_api_server

        @functools.wraps(start_dashboard)
        def start_apart(include_dashboard: bool | None, *arguments: Any, **options: Any) -> Any:
            if include_dashboard is False:  # the process would then be there only for usage statistics
                return None, None
            with environment(apart):
                return start_dashboard(include_dashboard, *arguments, **options)

        services.start_api_server = start_apart
        try:
            yield
        finally:
            services.start_api_server = start_dashboard


@contextmanager
def out_of_signals_way() -> Iterator[None]:
    """Ray's processes that start inside this leave our process group.

    `timeout` and most schedulers signal the whole group, which would end the workers before their last checkpoint.
    Linux ends them with this process all the same. Elsewhere Ray relies on the group for that, and so stays in it.
    """
    from ray._private import services

    plain = services.ConsolePopen
    vars(services)["ConsolePopen"] = functools.partial(plain, start_new_session=sys.platform == "linux")
    try:
        yield
    finally:
        vars(services)["ConsolePopen"] = plain


def end_monitor() -> None:
    """Before a private Ray shuts down. Asked politely, its monitor spends a second on telling a head that has gone."""
    from ray._private import worker

    if worker._global_node:
        worker._global_node.kill_monitor(check_alive=False)


if __name__ == "__main__":
    with private_ray():
        from ray.scripts.scripts import start

        start()
