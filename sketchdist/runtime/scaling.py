"""Ray Train's controller loads this module at every start, so it imports nothing else of ours."""

from typing import Any

from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy


class RoomFound(FixedScalingPolicy):
    """Asks the autoscaler for nothing, as `room.py` has. Ray Train would start another process to ask through."""

    def after_controller_start(self, train_run_context: Any) -> None:
        pass

    def _maybe_send_resource_request(self) -> None:
        pass
