"""Joins the Ray cluster that this process is in, or starts a private one and ends it."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from sketchdist import startup
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import warn
from sketchdist.runtime import head, private

SETTINGS = {
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_SCHEDULER_EVENTS": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "10",  # room is found beforehand, so it is there at once or was taken
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # the driver watches for that itself
    "RAY_get_check_signal_interval_milliseconds": "100",  # `ray job stop` may leave only 3 s for a checkpoint
}


@contextmanager
def connected() -> Iterator[None]:
    """Ray is initialised inside this. A connection that the caller already has is used and left open."""
    with ExitStack() as stack:
        stack.enter_context(private.environment({k: v for k, v in SETTINGS.items() if k not in os.environ}))
        import ray

        if not ray.is_initialized():
            address = _existing_cluster()
            if address is None:
                stack.enter_context(private.private_ray())
                stack.enter_context(private.out_of_signals_way())
            elif (ours := head.running()) and address in (ours.address, ours.alias):
                address = ours.address
                stack.enter_context(private.on_loopback())
            options: dict[str, Any] = {} if address else {"include_dashboard": False}
            try:
                ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **options)
            except (ConnectionError, ray.exceptions.AuthenticationError) as error:
                raise UserError(f"Could not {f'join Ray at {address}' if address else 'start Ray'}: {error}") from None
            stack.callback(ray.shutdown)
            if address is None:
                from sketchdist.runtime.exporter import wait_for_scrape

                stack.callback(private.end_monitor)
                stack.callback(wait_for_scrape)
            warn(
                f"Ray: joined the cluster at {address}"
                if address
                else "Ray: started a private local cluster for this job"
            )
        yield


def _existing_cluster() -> str | None:
    """RAY_ADDRESS, which Ray sets for a submitted job, or else this machine's latest `ray start` if it still runs."""
    from ray._private.utils import read_ray_address

    if address := os.environ.get("RAY_ADDRESS"):
        if address.startswith(("http://", "https://", "ray://")):
            raise UserError("RAY_ADDRESS names a remote cluster. Send the job with `ray job submit`, or unset it.")
        if address != "auto":
            return None if address == "local" else address
    try:
        host, _, port = (read_ray_address() or "").rpartition(":")
        socket.create_connection((host.strip("[]").removeprefix("::ffff:"), int(port)), timeout=2).close()
    except (OSError, ValueError):
        return address or None
    return f"{host}:{port}"


@dataclass(frozen=True)
class Failure:
    """A user's mistake, returned rather than raised so that it reaches them without Ray's wrapping."""

    message: str


@dataclass(frozen=True)
class Carried:
    """Calls a function in a Ray worker, which on the driver's machine first takes the driver's AWS and cache settings.

    They travel as a task's argument, since Ray logs runtime environments. Other machines use their own.
    """

    host: str = field(default_factory=socket.gethostname)
    variables: dict[str, str] = field(default_factory=lambda: _settings(), repr=False)
    path: list[str] = field(default_factory=lambda: [os.getcwd()])

    def __call__(self, function: Callable[[], Any]) -> Any:
        startup.collect_less()
        if socket.gethostname() == self.host:
            for name in _settings():
                del os.environ[name]
            os.environ.update(self.variables)
            sys.path += [folder for folder in self.path if folder not in sys.path]
        try:
            return function()
        except (UserError, OSError) as error:
            return Failure(str(error))


def _settings() -> dict[str, str]:
    prefixes = ("AWS_", "SKETCHDIST_", "HF_", "TORCH_HOME")
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
