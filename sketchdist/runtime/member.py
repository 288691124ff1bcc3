"""One worker of a group: it does its work, and says whether a failure was a loss, a mistake or a bug."""

import re
import textwrap
import traceback
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import ray.train
from ray.util.placement_group import get_current_placement_group

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.runtime.mailbox import Link
from sketchdist.runtime.placement import Placement
from sketchdist.runtime.session import Carried

if TYPE_CHECKING:  # the driver imports this module, and has no use for torch
    import torch

T = TypeVar("T")
Work = Callable[[Link, "torch.device"], T]

BROKEN = re.compile(r"gloo|nccl|uncorrectable|launch failure", re.IGNORECASE)
"""In a RuntimeError, a sign that another worker or the GPU has failed. Torch has no class for all of these."""


class Lost(Exception):
    """A worker, its node or its network failed, so trying again may work."""

    @property
    def brief(self) -> str:
        """Its last line, which is the cause where Ray has put a traceback before it."""
        return textwrap.shorten(str(self).strip().rpartition("\n")[2], 240, placeholder=" ...")


class Outcome(NamedTuple):
    rank: int
    value: Any
    error: Exception | None


def take_part(work: Work[Any], placement: Placement, mailbox: Any, carried: Carried) -> None:
    import torch
    from ray.train.torch import get_device

    link = Link(mailbox, ray.train.get_context().get_world_rank())
    link.tell(get_current_placement_group())
    device = get_device() if placement.gpu else torch.device("cpu")
    if placement.gpu:
        torch.cuda.set_device(device)
    torch.set_num_threads(placement.cpus)
    outcome = carried(partial(_outcome, work, link, device))
    link.deliver(outcome)
    if outcome.error:
        raise outcome.error  # so that Ray Train ends the other workers


def _outcome(work: Work[Any], link: Link, device: "torch.device") -> Outcome:
    try:
        return Outcome(link.rank, work(link, device), None)
    except Exception as error:
        return Outcome(link.rank, None, _classified(error))


def _classified(error: Exception) -> Exception:
    from torch.distributed import DistError

    if isinstance(error, UserError):
        return error
    if isinstance(error, storage.Unreachable | DistError):
        return Lost(str(error))
    if isinstance(error, RuntimeError) and BROKEN.search(str(error)):
        return Lost(str(error))
    if isinstance(error, OSError):
        return UserError(str(error))
    cause = "".join(traceback.format_exception(error))
    return RuntimeError(f"A worker failed in a way that starting it again would not mend:\n{cause}")
