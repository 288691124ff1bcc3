"""What checkpoints and metrics cost the training thread, with the `base` generator. It uses a GPU if there is one.

python benchmarks/overheads.py [--output FOLDER_OR_S3_PREFIX]
"""

import argparse
import os
import pickle
import statistics
import tempfile
import time
import timeit
import uuid
from itertools import pairwise
from pathlib import Path

import ray
import torch
import torch.distributed as dist

from sketchdist import config, storage
from sketchdist.commands import datasets, train
from sketchdist.runtime.mailbox import CALL_SECONDS, Mailbox
from sketchdist.runtime.placement import Placement
from sketchdist.runtime.session import connected
from sketchdist.training.loop import Loop
from sketchdist.training.meter import Meter
from sketchdist.training.plan import Saved, Status

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
GPU = DEVICE.type == "cuda"
LOG_EVERY, LINES_APART, CHECKPOINTS, READINGS = 10 if GPU else 1, 30, 4, 20


def checkpoints(output: str) -> float:
    """Prints what a checkpoint costs, with the slowing of the steps during its write. Gives a step's time."""
    every, said = LOG_EVERY * LINES_APART, []
    overrides = [f"output={output}", "model.size=base", "train.steps=1000000", f"train.log_every={LOG_EVERY}"]
    overrides += [f"checkpoint.every_steps={every}", f"train.compile={GPU}", f"train.batch_size={256 if GPU else 4}"]
    job = config.parse(config.read(str(Path(__file__).parents[1] / "jobs" / "train_gen.yaml")), "job", overrides)
    dataset = datasets.obtain(datasets.find(job.data))
    plan = train._plan(train._settled(job, Placement(1, GPU, 1, False), dataset), dataset, None, None, {})
    loop = Loop(plan, DEVICE, said.append, lambda: loop.at.step >= (CHECKPOINTS + 1) * every - 2)
    loop.run()
    rows = [message.row for message in said if isinstance(message, Status)]
    saved = [message for message in said if isinstance(message, Saved)]
    lines = [later["seconds"] - row["seconds"] for row, later in pairwise(rows)]
    usual, with_checkpoints = statistics.median(lines), lines[LINES_APART - 1 :]
    added = (sum(with_checkpoints) - usual * len(with_checkpoints)) / CHECKPOINTS
    blocked = loop.meter.totals["checkpoint_wait_seconds"] / len(saved)
    written = statistics.median(one.seconds for one in saved)
    print(f"RESULT checkpoint: {saved[0].size / 1e6:.0f} MB, written in {written:.2f} s")
    print(f"RESULT the loop waits {blocked:.3f} s for each: {blocked / 60:.2%} at one a minute")
    print(f"RESULT each adds {added:.3f} s in all: {added / 60:.2%} at one a minute")
    return usual / LOG_EVERY


def metrics(step_seconds: float) -> None:
    meter = Meter(0, DEVICE, 0)

    def step() -> None:
        with meter.timing("step_seconds"), meter.computing(), meter.timing("data_wait_seconds"):
            pass
        if GPU:
            torch.cuda.synchronize()
        meter.settle(meter.step + 1)

    each = timeit.timeit(step, number=10_000) / 10_000
    print(f"RESULT timers: {1e6 * each:.1f} us a step, {each / step_seconds:.3%} of {1000 * step_seconds:.1f} ms")
    with connected():
        mailbox = Mailbox.remote()
        ray.get(mailbox.post.remote(b""))
        began = time.thread_time()
        for _ in range(READINGS):  # as `Link` does, in a thread that shares the interpreter with the loop
            ray.get(mailbox.post.remote(pickle.dumps(meter.reading())))
            time.sleep(CALL_SECONDS[True])
        each = (time.thread_time() - began) / READINGS
    print(f"RESULT rank 0's readings: {1000 * each:.2f} ms each, {each / CALL_SECONDS[True]:.2%} of the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", default=tempfile.gettempdir(), help="where a scratch run is written, and removed")
    output = storage.join(storage.absolute(parser.parse_args().output), f"overheads-{uuid.uuid4().hex}")
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", GLOO_SOCKET_IFNAME="lo")
    dist.init_process_group("nccl" if GPU else "gloo", store=dist.HashStore(), rank=0, world_size=1)
    torch.set_num_threads(1)  # as beside a GPU, the writer has a core to itself
    try:
        metrics(checkpoints(output))
    finally:
        storage.remove_folder(output)


if __name__ == "__main__":
    main()
