"""From a sweep file to trials and slots, and every mistake that is caught on the way. No Ray is started."""

import math

import helpers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist import config
from sketchdist.commands.run import run
from sketchdist.commands.sweep.plan import plan
from sketchdist.errors import UserError
from sketchdist.runtime import slots
from sketchdist.runtime.placement import Nodes, place, room
from sketchdist.runtime.settings import Cluster
from sketchdist.sweeps.rows import draw
from sketchdist.sweeps.settings import Search

HEAD = f"task: sweep\noutput: out\nbase: {helpers.ROOT}/jobs/train_cls.yaml\n"
GENERATOR = f"base={helpers.ROOT}/jobs/train_gen.yaml"
JUDGE = f"judge.base={helpers.ROOT}/jobs/train_cls.yaml"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(text, *overrides):
    return plan(config.parse((HEAD + text).encode(), "sweep.yaml", overrides), "sweep.yaml", overrides)


def test_rows_grid_and_seeds_multiply():
    sweep = planned("seeds: [3, 9]\nrows: {a: , b: {model: {fusion: no}}}\ngrid: {train.lr: [1e-3, 0.01]}")
    assert [row.name for row in sweep.rows] == [f"{row}, train.lr={lr}" for row in "ab" for lr in ("1e-3", "0.01")]
    jobs = [trial.job() for trial in sweep.trials]
    assert [(job.model.fusion, job.train.lr, job.train.seed) for job in jobs] == [
        (fusion, lr, seed) for fusion in (True, False) for lr in (0.001, 0.01) for seed in (3, 9)
    ]
    assert len({job.output for job in jobs}) == 8 and sweep.select == "top1"


def test_a_row_beats_the_sweep_which_beats_the_base_and_a_length_replaces_a_length():
    text = "train: {steps: 5, decay: 0.1}\nrows: {a: {}, b: {train.minutes: 2, train.decay: 0.2}}"
    a, b = (trial.job().train for trial in planned(text, "train.clip=3").trials)
    assert (a.steps, a.minutes, a.decay, a.clip, a.weight_decay) == (5, None, 0.1, 3, 0.15)
    assert (b.steps, b.minutes, b.decay, b.clip) == (None, 2, 0.2, 3)


def test_a_trials_folder_follows_its_keys_and_not_its_name():
    def folder(row):
        return planned(f"rows:\n  {row}").trials[0].name

    assert folder("a: {model.fusion: false}") == folder("'../<b>': {model: {fusion: false}}")
    assert folder("a: {model.fusion: false}") != folder("a: {model.fusion: true}")
    assert folder("a: {data.source: ../../x}").count("/") == 1
    assert folder("a: {data.source: x/data}") != folder("a: {data.source: y/data}")


def test_bases_of_one_name_are_trained_apart_and_a_judge_learns_from_the_generators_data(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "job.yaml").write_text("task: generate\ndata: {source: mine}\ntrain: {steps: 1}")
    sweep = planned("rows: {a: {base: a/job.yaml}, b: {base: b/job.yaml}}", JUDGE)
    assert len(sweep.trials) == 2 and sweep.judge.job().data.source == [str(tmp_path / "mine")]


def test_rows_that_differ_only_in_use_share_a_training():
    sweep = planned("grid: {model.sampler_steps: [4, 8], model.guidance: [1, 2], train.lr: [1, 2]}", GENERATOR, JUDGE)
    assert [len(trial.uses) for trial in sweep.trials] == [4, 4] and sweep.select == "fid"
    assert {use.score.judge for use in sweep.trials[0].uses.values()} == {sweep.judge.folder}
    assert sweep.trials[0].job().score.judge is None
    assert planned("", GENERATOR, JUDGE, "score.features=inception").judge is None
    unguided = planned("rows: {a: {model: {label_dropout: 0, guidance: 1}}}", GENERATOR, JUDGE)
    assert unguided.trials[0].job().model.guidance == 1


def test_rungs_are_shares_of_the_length():
    (trial,) = planned("search: {draws: 1, ranges: {train.lr: {log: [1, 2]}}}", "train.steps=90").trials
    assert [trial.job(rung).train.steps for rung in range(3)] == [10, 30, 90]


@settings(max_examples=50)
@given(st.floats(1e-6, 1e3), st.floats(1.001, 1e3), st.sampled_from(["log", "uniform"]))
def test_draws_lie_in_their_range_and_do_not_depend_on_other_keys(low, ratio, scale):
    ranges = {"a": {scale: [str(low), str(low * ratio)]}}
    values = [draw(Search(ranges=ranges), number)["a"] for number in range(8)]
    assert all(low * (1 - 1e-9) <= float(value) <= low * ratio * (1 + 1e-9) for value in values)
    assert len(set(values)) > 4
    assert values == [draw(Search(ranges={"b": ["x", "y"]} | ranges), number)["a"] for number in range(8)]


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("rows: {a: {}, z: {model.fussion: no}}", [], "row 'z': model.fussion: there is no such key. Did you mean"),
        ("rows: {a: {}, z: {data.source: nowhere}}", [], "row 'z': .*nowhere"),
        ("rows: {a: {}, z: {model.stroke_order: true}}", [], "row 'z': model.stroke_order needs the sketches as drawn"),
        ("rows: {z: {model.name: missing:Net}}", [], "row 'z': .*could not be imported"),
        ("rows: {z: {model.name: torchvision/nothing}}", [], "row 'z': .*has no classifier"),
        ("rows: {z: {base: gone.yaml}}", [], "its base, gone.yaml, is neither"),
        (f"rows: {{a: , z: {{base: {helpers.ROOT}/jobs/paper/sdgraph_cls.yaml}}}}", [], "differ in their data"),
        ("rows: {z: {output: x}}", [], "sets output"),
        ("rows: {a: {model.fusion: no}}", ["model.fusion=yes"], "would undo what the row 'a' is"),
        ("rows: {a: {train.steps: 5}}", ["train.minutes=1"], "would undo what the row 'a' is"),
        ("rows: {a: {train.lr: 1}}\ngrid: {train: {lr: [1, 2]}}", [], "which the grid or the search varies"),
        ("rows: {first: {}}", ["only=frist"], "Did you mean 'first'"),
        ("rows: {a: {}}\npaper: {T: {columns: top1, rows: {b: 1}}}", [], "paper 'T': there is no row 'b'"),
        ("rows: {a: {}}\npaper: {T: {columns: top1, rows: {a: [1, 2]}}}", [], "2 figures for 1 columns"),
        ("columns: [top_1]", [], "Did you mean 'top1'"),
        ("select: acc1", [], "has no acc1"),
        ("seeds: [1, 2]", ["train.seed=4"], "Give `seeds` as a count"),
        ("grid: {train.lr: []}", [], "grid.train.lr has no values"),
        ("seeds: 1500\ngrid: {train.lr: [1, 2]}", [], "3,000 trials, and the most is 2,000"),
        ("search: {ranges: {train.lr: {log: [0, 1]}}}", [], "two different numbers above 0"),
        ("search: {ranges: {train.clip: {uniform: 3}}}", [], r"should be \[lowest, highest\]"),
        ("search: {ranges: {train.lr: [1, 2]}}\nseeds: 2", [], "takes one seed"),
        ("score: {features: inception}", [], "no row is of a task that has a score section"),
        ("grid: {model.sampler_steps: [4, 8]}", [GENERATOR], "nothing scores those"),
        ("", [f"base={helpers.ROOT}/jobs/fid.yaml"], "should be a job that trains"),
        ("", ["output=."], "is not empty and is not a sweep"),
    ],
)
def test_a_mistake_in_any_row_stops_the_sweep_before_it_writes(text, words, message, tmp_path):
    (tmp_path / "sweep.yaml").write_text(HEAD + text)
    with pytest.raises(UserError, match=message):
        run("sweep.yaml", words)
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]


GPUS = [Nodes(8, 0), Nodes(16, 4, 2)]


@pytest.mark.parametrize(
    ("cluster", "trials", "small", "present", "possible", "expected"),
    [
        ({}, 27, True, [Nodes(2, 0)], [], (2, 1, 1)),
        ({}, 3, True, [Nodes(16, 0)], [], (3, 5, 1)),
        ({"workers": 2}, 9, True, [Nodes(2, 0)], [], (1, 1, 1)),
        ({}, 27, False, GPUS, [], (8, 4, 1)),
        ({}, 27, True, GPUS, [], (16, 2, 0.5)),
        ({}, 8, True, GPUS, [], (8, 4, 1)),
        ({"workers": 4}, 27, True, GPUS, [], (2, 4, 1)),
        ({"workers": 1, "gpu_share": 0.25}, 99, False, GPUS, [], (32, 1, 0.25)),
        ({}, 27, False, [Nodes(2, 0)], [Nodes(2, 0), Nodes(8, 1, math.inf)], (27, 4, 1)),
        ({"device": "gpu"}, 27, False, [Nodes(2, 0)], None, (1, 1, 1)),
    ],
)
def test_trials_fill_the_cluster(cluster, trials, small, present, possible, expected):
    count, each = slots.divide(Cluster(**cluster), trials, small, present, possible)
    assert (count, each.cpus_per_worker, each.gpu_share) == expected
    where = place(Cluster(**each.model_dump()), present, possible)
    assert where.resources.get("GPU", 1) == each.gpu_share


@given(st.lists(st.builds(Nodes, st.integers(1, 64), st.just(0)), min_size=1, max_size=4), st.integers(1, 300))
def test_all_slots_fit_at_once_and_no_core_idles_while_a_trial_waits(present, trials):
    count, each = slots.divide(Cluster(), trials, True, present, [])
    assert count == min(trials, sum(nodes.cpus for nodes in present)) <= room(present, each.cpus_per_worker, False)
