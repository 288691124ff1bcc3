"""The `cluster` section."""

from typing import Literal

from pydantic import PositiveInt

from sketchdist.settings import Auto, Section


class Cluster(Section):
    workers: PositiveInt | Auto = "auto"
    """`auto` is one for each GPU, or one in all on CPUs."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    cpus_per_worker: PositiveInt | Auto = "auto"
