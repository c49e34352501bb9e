import numpy as np
import pytest

import stg
from stg import InputError
from stg.annotate import automatic
from stg.annotate.automatic import Assistant, annotate
from stg.annotate.project import Project
from stg.models.tracking import TRACKER, carry
from tests.helpers import write_video

BOX = np.array([10.0, 10, 30, 40])


@pytest.fixture
def project(tmp_path):
    for name in "abc":
        write_video(tmp_path / f"videos/{name}.mp4", count=16)
    annotate(
        tmp_path / "videos", tmp_path / "lab/d.jsonl", auto=False, query="a thing", reviewers=2
    )
    return Project(tmp_path / "lab/d.jsonl")


@pytest.fixture
def drifting(monkeypatch):
    """A tracker whose box moves by a pixel a frame."""
    monkeypatch.setattr(
        automatic, "track", lambda _, clip, times_s, box: (box + i for i in range(len(times_s)))
    )


def test_key_frames_make_a_dataset_split_by_video(project):
    for id_ in ("a-1", "c-1"):
        project.put_boxes(id_, {0: BOX, 2: BOX + 8}, "manual")
    data = stg.load_dataset(f"clips:{project.path}", "stvg")
    assert [x.query.id for x in data.train + data.test] == ["a-1", "c-1"] and data.test
    assert data.train[0].truth.tube.at([1]).tolist() == [(BOX + 4).tolist()]
    (second,) = project.add(
        [{"video": "../videos/c.mp4", "query": "more", "start_s": 0, "end_s": 1}]
    )
    project.change(second, split="train")
    assert {x["split"] for x in project.rows().values()} == {"train"}


def test_a_tracked_tube_is_model_labelled_until_two_people_approve(project, drifting):
    list(Assistant().follow(project, "a-1", 0, BOX, "automatic"))
    states = []
    for reviewer in ("first", " First ", "second"):
        project.approve("a-1", reviewer)
        states.append(project.rows()["a-1"]["label_status"])
    assert states == ["model-labelled", "model-labelled", "approved"]
    project.put_boxes("a-1", {1: BOX}, "manual")
    row = project.rows()["a-1"]
    assert (row["label_status"], row["made"], row["approved_by"]) == (
        "model-labelled",
        "semi-automatic",
        [],
    )


def test_a_correction_tracks_again_from_there_and_keeps_key_frames(project, drifting):
    for time_s, shift in ((0, 0), (2, -10), (1, 10)):
        project.put_boxes("a-1", {time_s: BOX + shift}, "manual")
        list(Assistant().follow(project, "a-1", time_s, BOX + shift, "semi-automatic"))
    assert [x["xyxy"][0] for x in project.rows()["a-1"]["boxes"]] == [10, 11, 20, 21, 0, 1, 2, 3, 4]


def test_cancelling_keeps_what_was_tracked(project, drifting):
    steps = Assistant().follow(project, "a-1", 0, BOX, "automatic")
    next(steps), next(steps), steps.close()
    assert len(project.rows()["a-1"]["boxes"]) == 2


def test_every_edit_can_be_undone_after_a_restart(project):
    states = []
    for edit in (
        lambda: project.put_boxes("a-1", {0: BOX}, "manual"),
        lambda: project.approve("a-1", "first"),
        lambda: project.change("a-1", query="other"),
        lambda: project.delete("a-1"),
    ):
        states.append(project.rows())
        edit()
    for state in reversed(states):
        Project(project.path).undo()
        assert project.rows() == state


def test_a_bad_edit_changes_nothing(project):
    before = project.path.read_bytes()
    with pytest.raises(InputError, match="after end_s"):
        project.change("a-1", start_s=9)
    assert project.path.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "video,start,end,query\na.mp4,0.5,2,=le rongeur\n",
        "\ufeffMy events\r\n\r\nVideo;Start (s);End (s);Query\r\nA;0,5;0:02;=le rongeur\r\n",
    ],
)
def test_an_event_table_as_people_type_it(tmp_path, text):
    write_video(tmp_path / "a.mp4", count=16)
    (table := tmp_path / "events.csv").write_bytes(text.encode())
    for _ in range(2):  # a second import adds nothing
        annotate(table, tmp_path / "d.jsonl", auto=False)
    (sample,) = stg.load_dataset(f"clips:{tmp_path}/d.jsonl", "tvg").train
    assert (sample.query.text, sample.truth.interval) == ("=le rongeur", (0.5, 2))


def test_a_table_of_whole_paths_may_lie_anywhere(tmp_path):
    write_video(tmp_path / "a.mp4", count=16)
    (table := tmp_path / "sheets" / "events.csv").parent.mkdir()
    table.write_text(f"video,start,end,query\n{tmp_path}/a.mp4,0,1,x")
    annotate(table, tmp_path / "d.jsonl", auto=False)
    assert len(stg.load_dataset(f"clips:{tmp_path}/d.jsonl", "tvg").train) == 1


@pytest.mark.parametrize(
    ("row", "told"), [("b,0,1,x", "'b'"), ("a,2,1,x", "swap"), ("a,90,95,x", "lasts")]
)
def test_a_bad_event_is_named_with_its_row(tmp_path, row, told):
    write_video(tmp_path / "a.mp4")
    (table := tmp_path / "events.csv").write_text(f"video,start,end,query\na,0,1,x\n{row}")
    with pytest.raises(InputError, match=f"row 3.*{told}"):
        annotate(table, tmp_path / "d.jsonl", auto=False)
    assert not (tmp_path / "d.jsonl").exists()


@pytest.fixture(scope="module")
def tiny_detector(tmp_path_factory):
    """Grounding DINO's real classes, with random weights."""
    import torch
    import transformers as tf

    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "a", "thing"]
    small = {
        "hidden_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    swin = tf.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "num_queries": 5}
    config = tf.GroundingDinoConfig(
        backbone_config=swin, text_config=small | {"model_type": "bert"}, **sizes
    )
    images = tf.GroundingDinoImageProcessor(size={"shortest_edge": 224, "longest_edge": 320})
    folder = tmp_path_factory.mktemp("detector")
    tf.GroundingDinoForObjectDetection(config).save_pretrained(folder)
    tf.GroundingDinoProcessor(
        images, tf.BertTokenizer(vocab={x: i for i, x in enumerate(words)})
    ).save_pretrained(folder)
    return str(folder)


def test_the_detector_proposes_the_first_box(project, drifting, tiny_detector):
    with pytest.raises(InputError, match="No box"):
        list(Assistant(detector=tiny_detector, threshold=1).propose(project, "a-1"))
    list(Assistant(detector=tiny_detector, threshold=0).propose(project, "a-1"))
    row = project.rows()["a-1"]
    assert (row["made"], row["label_status"], len(row["boxes"])) == (
        "automatic",
        "model-labelled",
        9,
    )
    x0, y0, x1, y1 = row["boxes"][0]["xyxy"]
    assert 0 <= x0 < x1 <= 64 and 0 <= y0 < y1 <= 48


@pytest.mark.slow
def test_sam2_follows_the_real_mouse(reference):
    clip = stg.Clip(reference / "data/mouse/unlabelled.mp4")
    tube = carry(TRACKER, clip, stg.Tube.of([0], [64, 84, 162, 190]), stg.Interval(0, 3), 2)
    assert len(tube) == 7
    for picture, box in zip(
        stg.read_frames(clip, tube.times_s), tube.boxes_xyxy.astype(int), strict=True
    ):
        assert (picture[box[1] : box[3], box[0] : box[2]].mean(2) < 60).mean() > 0.2  # it is dark
    assert np.abs(tube.boxes_xyxy[-1] - tube.boxes_xyxy[0]).max() > 50
