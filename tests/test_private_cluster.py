"""A job with no cluster to join, and clusters of several nodes."""

import json
import os
import subprocess
import sys

import helpers
import psutil
import pytest


def test_a_job_starts_its_own_ray_and_leaves_no_process_behind(tmp_path, isolated):
    code = "import json, sketchdist; print(json.dumps(sketchdist.run(%r, {'train.steps': 3, 'model.size': 'tiny'})))"
    variables = os.environ | {"RAY_TMPDIR": f"{isolated}/own"}
    words = [sys.executable, "-c", code % str(helpers.ROOT / "jobs" / "train_gen.yaml")]
    with subprocess.Popen(words, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True) as driver:
        said, family = [], []
        for line in driver.stdout:
            said.append(line)
            if line.startswith("Compute:"):
                family = psutil.Process(driver.pid).children(recursive=True)
    assert driver.returncode == 0
    assert len(family) > 4
    alive = psutil.wait_procs(family, timeout=20)[1]
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    result = json.loads(said[-1])
    assert (result["output"], result["step"], result["synthetic"]) == (str(tmp_path / "runs" / "gen"), 3, True)
    assert "synthetic" in (tmp_path / "runs" / "gen" / "report.html").read_text()
    assert "synthetic" in helpers.command("sample", "runs/gen", "--count", 1, "--out", "new", cwd=tmp_path).stdout


@pytest.mark.full
def test_two_nodes_shard_and_train_together(tmp_path, isolated):
    helpers.write_ndjson(tmp_path / "shapes" / "all.ndjson", helpers.sketches(200))
    script = """
import sys
import sketchdist
from sketchdist.runtime import private, sharding
with private.private_ray():
    import ray
    from ray.cluster_utils import Cluster
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        cluster.add_node(num_cpus=1)
        ray.init(cluster.address, log_to_driver=False)
        sharding.SMALL_SECONDS = 0
        sketchdist.run(sys.argv[1], sys.argv[2:])
    finally:
        ray.shutdown()
        cluster.shutdown()
"""
    words = [
        sys.executable,
        "-c",
        script,
        helpers.ROOT / "jobs" / "train_gen.yaml",
        *helpers.SHORT,
        "cluster.workers=2",
    ]
    subprocess.run(words, cwd=tmp_path, env=os.environ | {"RAY_TMPDIR": f"{isolated}/two"}, check=True, timeout=300)
    assert len(helpers.losses(tmp_path / "runs" / "gen")) == 40
    assert len(list(tmp_path.glob("runs/gen/data/*/manifest.json"))) == 1
