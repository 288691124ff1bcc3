import os

import helpers

from sketchdist.cli import main


def test_init_writes_jobs_that_can_be_run_and_keeps_what_was_edited(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 0
    job = tmp_path / "jobs" / "train_gen.yaml"
    assert os.access(job, os.X_OK) and job.read_text() == (helpers.ROOT / "jobs" / "train_gen.yaml").read_text()
    assert ".env" in (tmp_path / "infra" / ".gitignore").read_text()
    assert "runs/" in (tmp_path / ".gitignore").read_text()
    job.write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    assert job.read_text() == "mine" and f"Kept {job}" in capsys.readouterr().out
