"""Nothing finished is lost, and nothing stale is served."""

import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stg
from stg import InputError
from tests.helpers import edit_row, small_dataset, stg_command, write_video

SOURCE = Path(__file__).with_name("methods.py")
ALL = ["q3", "q4", "q5", "q6"]


class Lab:
    def __init__(self, folder, test=4):
        self.folder, self.log, self.source = folder, folder / "calls", folder / "methods.py"
        (folder / "data").mkdir()
        self.spec = small_dataset(folder / "data", test=test)
        shutil.copy(SOURCE, self.source)

    def run(self, **settings):
        return stg.run(self.spec, "tvg", f"{self.source}:Dice", log=self.log, **settings)

    def computed(self, **settings):
        self.log.write_text("")
        self.run(**settings)
        return self.log.read_text().split()

    def arguments(self, out, *more):
        method = ["--method", f"{self.source}:Dice", "--set", f"log={self.log}"]
        return ["run", self.spec, "--task", "tvg", *method, "--out", str(self.folder / out), *more]

    def start(self, out, *more):
        return subprocess.Popen(
            [sys.executable, "-m", "stg", *self.arguments(out, *more)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def undisturbed(self, monkeypatch):
        monkeypatch.setenv("STG_CACHE", str(self.folder / "another cache"))
        return self.run().per_sample


@pytest.fixture
def lab(tmp_path, cold_cache):
    lab = Lab(tmp_path)
    assert lab.computed() == ALL
    return lab


def test_what_cannot_change_an_answer_hits_the_cache(lab):
    assert lab.computed(pause_s=0.001) == []
    edit_row(lab.spec, "q2", end_s=1.9)  # an example that is not used
    assert lab.computed() == []
    (lab.folder / "data").rename(lab.folder / "moved here")
    lab.spec = f"clips:{lab.folder}/moved here/dataset.jsonl"
    assert lab.computed() == []


def test_what_can_change_an_answer_misses_it(lab):
    write_video(lab.folder / "data/v4.mp4", seed=99)
    assert lab.computed() == ["q4"]
    edit_row(lab.spec, "q5", query="another sentence")
    assert lab.computed() == ["q5"]
    edit_row(lab.spec, "q0", end_s=1.9)
    assert lab.computed() == ALL
    assert lab.computed(shift_s=0.1) == ALL
    assert lab.computed(seed=1) == ALL
    lab.source.write_text(lab.source.read_text().replace("% 100", "% 50"))
    assert lab.computed() == ALL


def test_a_new_test_label_changes_the_score_and_calls_nothing(lab):
    before = lab.run(out=lab.folder / "out").per_sample.tiou[0]
    edit_row(lab.spec, "q3", end_s=2)
    assert lab.computed() == []
    assert (
        stg.load_run(lab.folder / "out").per_sample.tiou[0] == lab.run().per_sample.tiou[0] < before
    )


def test_a_models_files_and_prompt_are_in_the_key_and_its_batch_size_is_not(tmp_path, checkpoint):
    from stg.methods.fingerprint import fingerprint

    def key(model, **settings):
        return fingerprint(stg.make_method("prompt", model=str(model), **settings))

    copy = shutil.copytree(original := checkpoint("qwen2_5_vl"), tmp_path / "copy")
    assert key(original) == key(copy, batch_size=2) != key(copy, style="cot")
    with (copy / "model.safetensors").open("ab") as file:
        file.write(b" ")
    assert key(original) != key(copy)


def test_a_failed_sample_is_counted_and_retried(lab):
    (lab.folder / "q4.trap").write_text("raise")
    run = lab.run(seed=1)
    assert run.per_sample.status.tolist() == ["ok", "error", "ok", "ok"]
    assert (run.summary.n[0], run.summary.error[0]) == (4, 1)
    assert lab.computed(seed=1) == ["q4"]


def test_a_torn_last_line_costs_one_answer(lab, cold_cache):
    before = lab.run().per_sample
    (shelf,) = cold_cache.glob("answers/*/*.jsonl")
    shelf.write_bytes(shelf.read_bytes()[:-30])
    assert lab.computed() == ["q6"]
    pd.testing.assert_frame_equal(lab.run().per_sample, before)


def test_a_full_disk_stops_the_run_and_keeps_what_was_stored(lab, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space"):
        patch.setattr(os, "fsync", full)
        lab.run(seed=1)
    assert lab.computed() == []


@pytest.mark.slow
def test_fifty_kills_change_nothing(tmp_path, cold_cache, monkeypatch):
    lab, rng, seen = Lab(tmp_path, test=120), np.random.default_rng(0), set()
    lab.log.touch()
    for _ in range(50):
        size, process = lab.log.stat().st_size, lab.start("out", "--set", "pause_s=0.02")
        while lab.log.stat().st_size == size and process.poll() is None:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.wait()
        lines = {
            x for path in cold_cache.glob("answers/*/*") for x in path.read_bytes().splitlines()
        }
        assert seen <= lines
        seen = lines
    assert len(lab.computed()) == 120 - len(seen) < 100
    pd.testing.assert_frame_equal(lab.run().per_sample, lab.undisturbed(monkeypatch))


@pytest.mark.parametrize("shards", [["0/3", "1/3", "2/3"], ["0/1", "0/1"]], ids=["shards", "twins"])
def test_processes_at_once_merge_by_being_in_one_store(tmp_path, cold_cache, monkeypatch, shards):
    lab = Lab(tmp_path, test=12)
    processes = [lab.start(f"out{i}", "--shard", x) for i, x in enumerate(shards)]
    assert [x.wait() for x in processes] == [0] * len(shards)
    assert len(shards) == 2 or len(lab.log.read_text().split()) == 12
    assert lab.computed() == []
    pd.testing.assert_frame_equal(lab.run().per_sample, lab.undisturbed(monkeypatch))


@pytest.mark.slow
def test_two_ray_nodes_give_the_same_table_though_a_worker_dies(tmp_path, cold_cache, monkeypatch):
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every node on loopback
    lab, cluster = Lab(tmp_path, test=24), Cluster()
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    try:
        cluster.add_node(include_dashboard=False, **node)
        cluster.add_node(**node)
        (tmp_path / "q11.trap").write_text("die")
        done = stg_command(*lab.arguments("out", "--ray", cluster.address), timeout=200)
    finally:
        cluster.shutdown()
    assert "A worker was lost" in done.stderr
    assert len(lab.log.read_text().split()) < 24 + 4
    pd.testing.assert_frame_equal(
        stg.load_run(tmp_path / "out").per_sample, lab.undisturbed(monkeypatch)
    )
