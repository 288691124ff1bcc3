"""What a cluster's autoscaler may add. Ray has no call for that, so it is read from the head's monitor process."""

import math
import os

import psutil
import yaml

from sketchdist.runtime.placement import Nodes


def limits(session: str) -> list[Nodes] | None:
    """The cluster at its largest. Empty if it has no autoscaler, and None if it has one whose limits are not known.

    It must be called on the head. `session` is the name of the cluster's session.
    """
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        options = dict(word.partition("=")[::2] for word in words)
        if any(os.path.basename(word) == "monitor.py" for word in words) and session in options.get("--logs-dir", ""):
            return _from_config(options["--autoscaling-config"]) if "--autoscaling-config" in options else []
    return None  # the autoscaler runs elsewhere, as KubeRay's does


def _from_config(path: str) -> list[Nodes] | None:
    with open(os.path.expanduser(path), "rb") as file:
        config = yaml.safe_load(file)
    groups, most = [], config.get("max_workers", math.inf)
    for name, kind in config.get("available_node_types", {}).items():
        resources = kind.get("resources") or {}
        if "CPU" not in resources:
            return None
        count = min(kind.get("max_workers", most), most) + (name == config.get("head_node_type"))
        groups.append(Nodes(int(resources["CPU"]), int(resources.get("GPU", 0)), count))
    return [nodes for nodes in groups if nodes.count] or None
