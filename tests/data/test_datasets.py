import json

import numpy as np
import pytest

from stg import audit, frame_times, load_dataset, read_frames
from stg.data.actions import asked_rank, find_options, shuffle_options
from stg.data.load import folds
from stg.data.types import KNOWSHOW_TASKS
from stg.metrics.score import AREA_BINS, DURATION_BINS, describe_samples
from tests.helpers import DEMO, DEMO_KNOWSHOW, clip_row, write_lines, write_video


def test_the_demo_fills_every_bin():
    dataset = load_dataset(DEMO, "stvg")
    table = describe_samples([*dataset.train, *dataset.test])
    assert table.domain.nunique() == 5
    assert set(table.duration_bin) == set(DURATION_BINS)
    assert set(table.area_bin) == set(AREA_BINS)
    assert 0.25 < (table.duration_s < 2).mean() < 0.55
    assert not {x.video_id for x in dataset.train} & {x.video_id for x in dataset.test}


@pytest.mark.parametrize("spec", [DEMO, DEMO_KNOWSHOW])
def test_the_demos_have_sound_labels(spec):
    assert set(audit(spec).finding) <= {"not the pinned release 1.1"}


def test_a_spatial_clip_is_a_window_of_the_full_video():
    cut, whole = (load_dataset(DEMO, task).test[0] for task in ("svg", "stvg"))
    start_s, end_s = whole.truth.interval
    assert frame_times(cut.query.clip)[[0, -1]] == pytest.approx([0, end_s - start_s])
    ours, theirs = read_frames(cut.query.clip, [0]), read_frames(whole.query.clip, [start_s])
    assert (next(ours) == next(theirs)).all()
    assert cut.truth.tube.boxes_xyxy[0] == pytest.approx(whole.truth.tube.boxes_xyxy[0], abs=0.01)


def test_the_audit_names_each_fault(tmp_path):
    write_video(tmp_path / "a.mp4")
    (tmp_path / "copy.mp4").write_bytes((tmp_path / "a.mp4").read_bytes())
    write_video(tmp_path / "b.mp4", seed=1)
    rows = [
        clip_row("train", split="train"),
        clip_row("leak", "copy.mp4"),
        clip_row("gone", "gone.mp4"),
        clip_row("late", "b.mp4", end_s=9),
    ]
    found = audit(f"clips:{write_lines(tmp_path / 'd.jsonl', rows)}").query("task == 'stvg'")
    assert dict(zip(found.id, found.finding, strict=True)) == {
        "leak": "video shared by train and test",
        "gone": "missing video",
        "late": "label past the video's end",
    }


@pytest.mark.parametrize(("release", "count"), [("1.1", 2568), ("1.0", 2658)])
def test_every_know_show_question_loads(reference, release, count):
    spec = f"knowshow:{reference}/data/know-show/{release}"
    ids = [(task, x.query.id) for task in KNOWSHOW_TASKS for x in load_dataset(spec, task).test]
    assert len(set(ids)) == len(ids) == count


def test_the_audit_of_know_show(reference):
    found = audit(f"knowshow:{reference}/data/know-show")
    unusable = found[found.finding == "unusable label"].task.value_counts().to_dict()
    assert unusable == {"pgr": 6, "ogr": 39, "tgr": 10}
    assert "not the pinned release 1.1" not in set(found.finding)


def test_cross_validation_keeps_videos_apart():
    dataset = load_dataset(DEMO_KNOWSHOW, "pgr")
    pairs = list(folds(dataset, dataset.test))
    assert sum(len(asked) for _, asked in pairs) == len(dataset.test)
    for train, asked in pairs:
        assert train
        assert not {x.video_id for x in train} & {x.video_id for x in asked}


def test_shuffled_options_stay_in_the_question():
    query = load_dataset(DEMO_KNOWSHOW, "tgr").test[0].query
    shuffled = [shuffle_options(query, seed) for seed in range(8)]
    assert len({x.options for x in shuffled}) > 1
    for other in shuffled:
        assert find_options(other.text) == other.options
        assert sorted(other.options) == sorted(query.options)
        assert asked_rank(other.text) == asked_rank(query.text)


def test_vidstg_shows_only_the_used_segment(reference):
    path = reference / "data/vidstg/val_annotations.json"
    records, samples = json.loads(path.read_text()), load_dataset(f"vidstg:{path}", "tvg").test
    assert any(record["used_segment"]["begin_fid"] for record in records)
    for sample in samples:
        record = records[int(sample.query.id.split("_")[1])]
        first, last = (record["used_segment"][key] for key in ("begin_fid", "end_fid"))
        assert len(frame_times(sample.query.clip)) == pytest.approx(last + 1 - first, abs=1)
        start_s = (record["temporal_gt"]["begin_fid"] - first) / record["fps"]
        assert sample.truth.interval.start_s == pytest.approx(start_s)


def test_vidstg_joins_vidor_boxes(tmp_path):
    record = {"vid": "1", "fps": 10, "width": 64, "height": 48, "questions": []}
    record["used_segment"] = {"begin_fid": 2, "end_fid": 9}
    record["temporal_gt"] = {"begin_fid": 4, "end_fid": 6}
    record["captions"] = [{"description": "a dog", "target_id": 1}]
    (tmp_path / "val.json").write_text(json.dumps([record]))
    frames = [
        [{"tid": tid, "bbox": {"xmin": n, "ymin": tid, "xmax": 20, "ymax": 30}} for tid in (0, 1)]
        for n in range(10)
    ]
    (tmp_path / "vidor").mkdir()
    (tmp_path / "vidor/1.json").write_text(json.dumps({"trajectories": frames}))
    (sample,) = load_dataset(f"vidstg:{tmp_path}/val.json", "stvg").test
    assert sample.truth.tube.times_s.tolist() == [0.2, 0.3]
    assert sample.truth.tube.boxes_xyxy.tolist() == [[4, 1, 20, 30], [5, 1, 20, 30]]


@pytest.mark.parametrize(
    "fields",
    [
        {"caption": "a man", "width": 64, "height": 48},
        {"English": "a man", "img_size": [48, 64, 3]},
    ],
)
def test_hcstvg_counts_frames_from_one_and_gives_xywh(tmp_path, fields):
    entry = fields | {"img_num": 500, "st_frame": 26, "bbox": [[1, 2, 10, 20]] * 25}
    (tmp_path / "val.json").write_text(json.dumps({"a.mp4": entry}))
    (sample,) = load_dataset(f"hcstvg:{tmp_path}/val.json", "stvg").test
    assert sample.query.clip.size_wh == (64, 48)
    assert np.allclose(sample.truth.interval, (1, 2))
    assert sample.truth.tube.boxes_xyxy[0].tolist() == [1, 2, 11, 22]
