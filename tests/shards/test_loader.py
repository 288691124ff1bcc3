"""Batches from real shards, on disk and on S3."""

import threading
from contextlib import closing
from itertools import count, islice

import pytest

from sketchdist import storage
from sketchdist.shards.cache import BlockCache
from sketchdist.shards.dataset import Blocks, Dataset
from sketchdist.shards.loader import prefetch, scoring_batches, training_batches
from sketchdist.stored import Damaged, sha256

UNSPLIT = {"valid_share": 0, "test_share": 0}


def trained(dataset, batch, steps, first=0, rank=0, workers=1, cache=0):
    """For each step, the id and key of each sketch."""
    with closing(training_batches(Blocks(dataset, "train", cache), batch, 3, first, rank, workers)) as batches:
        return [list(zip((s.id for s in some), keys.tolist(), strict=True)) for some, keys in islice(batches, steps)]


def scored(dataset, split, rank=0, workers=1, limit=None, cache=0):
    batches = scoring_batches(Blocks(dataset, split, cache), limit, 4, rank, workers)
    return [pair for some, keys in batches for pair in zip((s.id for s in some), keys.tolist(), strict=True)]


@pytest.fixture(params=[(23,), (10, 10, 3)], ids=str)
def uneven(request, source, lines, make, out, tmp_path):
    """A dataset whose train shards have these sizes."""
    shards = []
    for number, size in enumerate(request.param):
        files = source({"cat.ndjson": lines("cat", size).replace('"cat-', f'"{number}-')})
        part = make(files, tmp_path / f"part{number}", **UNSPLIT)
        shards.append(part.manifest.shards[0].model_copy(update={"name": f"train-{number:06d}.tar"}))
        storage.write(str(out / shards[-1].name), storage.read(f"{part.uri}/train-000000.tar"))
    counts = part.manifest.counts | {"train": [23]}
    part.manifest.model_copy(update={"shards": shards, "counts": counts}).save(str(out))
    return Dataset(str(out))


@pytest.mark.parametrize("workers", [2, 4, 5])
def test_few_and_uneven_shards_on_several_workers(uneven, ids, workers):
    whole = trained(uneven, 5, 50)
    parts = [trained(uneven, 5, 40, 10, rank, workers) for rank in range(workers)]
    assert [[pair for part in step for pair in part] for step in zip(*parts, strict=True)] == whole[10:]
    names, keys = zip(*(pair for step in whole for pair in step), strict=True)
    assert sorted(names[:23]) == sorted(names[207:230]) == sorted(ids(uneven))
    assert len(set(keys)) == 250


@pytest.mark.parametrize(("limit", "workers"), [(7, 4), (2, 4), (None, 3), (100, 2)])
def test_each_sketch_is_scored_once(uneven, ids, limit, workers):
    together = [pair for rank in range(workers) for pair in scored(uneven, "train", rank, workers, limit)]
    assert together == scored(uneven, "train", limit=limit)
    assert [name for name, _ in together] == ids(uneven)[:limit]
    assert scored(uneven, "test") == []


def test_batches_hold_the_stored_points_and_labels(pets, make, many_parts):
    dataset = make(pets, **UNSPLIT)

    def facts(groups):
        return {s.id: (s.label, [stroke.tobytes() for stroke in s.strokes]) for group in groups for s in group}

    batches = islice(training_batches(Blocks(dataset, "train"), 100, 0, 0, 0, 1), 30)
    stored = facts(block for shard in dataset.manifest.shards for block in dataset.read_shard(shard))
    assert facts(some for some, _ in batches) == stored
    assert all(name.startswith(label) for name, (label, _) in stored.items())


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [lambda tar: tar[:2000] + bytes([tar[2000] ^ 1]) + tar[2001:], lambda tar: tar[:512], lambda tar: tar[:9000], None],
    ids=["flipped", "cut after a header", "cut in a block", "missing"],
)
def test_a_damaged_shard_is_named(request, pets, make, out, spoil, remote):
    dataset = make(pets, request.getfixturevalue("s3") if remote else out)
    uri = f"{dataset.uri}/train-000000.tar"
    if spoil:
        storage.write(uri, spoil(storage.read(uri)))
    else:
        storage.remove(uri)
    for use in (dataset.verify, lambda: trained(dataset, 100, 30), lambda: scored(dataset, "train")):
        with pytest.raises(Damaged, match=r"train-000000\.tar is (damaged|missing)"):
            use()


@pytest.mark.parametrize("fault", ["flip", "drop"])
def test_a_block_spoilt_on_its_way_is_fetched_again(pets, make, s3, proxy, fault):
    remote, local = make(pets, s3), make(pets)
    proxy.faults += [fault] * 2
    assert trained(remote, 64, 50) == trained(local, 64, 50)
    assert not proxy.faults


def test_a_worker_fetches_its_share_and_then_uses_the_cache(pets, make, s3, proxy):
    dataset = make(pets, s3, **UNSPLIT)
    proxy.sent = 0
    first = scored(dataset, "train", 0, 3, cache=1e8)
    assert 0.3 < proxy.sent / dataset.manifest.shards[0].size < 0.4
    proxy.sent = 0
    assert scored(dataset, "train", 0, 3, cache=1e8) == first
    assert proxy.sent == 0
    next(storage.cache_folder("blocks").iterdir()).write_bytes(b"spoilt")
    assert scored(dataset, "train", 0, 3, cache=1e8) == first
    assert proxy.sent > 0


def test_the_cache_keeps_to_its_limit_and_drops_the_least_used():
    cache, blocks = BlockCache(100_000), [i.to_bytes(2) * 1000 for i in range(200)]
    for block in blocks:
        assert cache.get(sha256(block), lambda block=block: block) == block
        assert cache.get(sha256(blocks[0]), pytest.fail) == blocks[0]
        assert sum(path.stat().st_size for path in cache.folder.iterdir()) <= 100_000
    assert len(list(cache.folder.iterdir())) > 40


def test_a_cache_that_cannot_be_written_costs_only_speed():
    storage.write(str(storage.cache_folder("blocks")), "a file in the way")
    assert BlockCache(1e6).get(sha256(b"x"), lambda: b"x") == b"x"


def test_prefetching_ends_its_thread():
    before = set(threading.enumerate())
    with closing(prefetch(count(), 2)) as items:
        assert list(islice(items, 5)) == [0, 1, 2, 3, 4]
        (thread,) = set(threading.enumerate()) - before
    thread.join(60)
    assert not thread.is_alive()
