import numpy as np
import pytest

import stg
from stg import InputError, Interval, Prediction
from stg.viz.browse import ORDERS
from tests.helpers import DEMO_KNOWSHOW, edit_row, small_dataset, write_video


class Guess(stg.Method):
    """Right on q3, misplaced on q4, late on q5, and fails on q6."""

    right: bool = False

    def fit(self, train):
        def predict(query, seed):
            shift, late_s = (
                (0, 0) if self.right else {"q3": (0, 0), "q4": (15, 0), "q5": (0, 0.9)}[query.id]
            )
            tube = train[0].truth.tube
            return Prediction(
                Interval(0.5 + late_s, 1.5 + late_s),
                stg.Tube(tube.times_s + late_s, tube.boxes_xyxy + shift),
            )

        return stg.Predictor(predict)


@pytest.fixture
def explorer(tmp_path):
    spec = small_dataset(tmp_path)
    edit_row(spec, "q3", query="<i>$x$")
    for name, right in (("a", False), ("b", True)):
        stg.run(spec, "stvg", Guess, right=right, out=tmp_path / "runs" / name)
    return stg.Explorer(tmp_path / "runs")


def listed(explorer):
    return [label.split("  ")[1:3] for label, _ in explorer.samples.options]


def test_failures_are_told_apart_and_follow_the_threshold(explorer):
    assert [x for x, _ in listed(explorer)] == ["right", "wrong place", "wrong time", "error"]
    assert "&lt;i&gt;$x$" in explorer.heading.value and ">25.0<" in explorer.scores.value
    explorer.iou.value = 0.05
    assert listed(explorer)[1] == ["right", "q4"]
    explorer.filters["status"].value = "error"
    assert listed(explorer) == [["error", "q6"]] and "KeyError" in explorer.details.value
    explorer.filters["outcome"].value = "right"
    assert "No sample" in explorer.scores.value and not explorer.player.stage.jpeg


def test_two_runs_sort_by_their_difference(explorer):
    explorer.runs.value, explorer.order.value = ("a", "b"), ORDERS[3]
    assert [x for _, x in listed(explorer)] == ["q3", "q3", "q4", "q4", "q5", "q5", "q6", "q6"]
    explorer.order.value = ORDERS[4]
    assert listed(explorer)[0] == ["error", "q6"]


def test_a_gram_step_shows_its_evidence(tmp_path, checkpoint, monkeypatch):
    monkeypatch.setattr("stg.methods.prompt.LEAD_IN", "It moves. Then")
    settings = {
        "frames": 4,
        "long_side": 112,
        "reasoning_tokens": 12,
        "max_new_tokens": 2,
        "gram.tokens": 4,
    }
    stg.run(
        DEMO_KNOWSHOW,
        "pgr",
        "gram",
        model=checkpoint("qwen2_5_vl"),
        limit=1,
        out=tmp_path,
        **settings,
    )
    explorer = stg.Explorer(tmp_path)
    explorer.step.value = 0
    marked, place = explorer.player.stage.jpeg, explorer.player.slider.value
    explorer.step.index = 0
    explorer.player.slider.value = place
    assert explorer.step.options[1][0] == "1: It moves."
    assert explorer.player.stage.jpeg != marked


def test_a_persons_answers_are_scored_and_resumed(tmp_path):
    quiz = stg.Quiz(DEMO_KNOWSHOW, "pgr", tmp_path, limit=2)
    truth = quiz.run.samples[0].truth
    quiz.draw(np.mean(truth.windows[0]), truth.boxes_xyxy["person"][0])
    assert stg.load_run(tmp_path).per_sample[["status", "correct"]].to_numpy().tolist() == [
        ["ok", 1],
        ["missing", 0],
    ]
    assert stg.Quiz(DEMO_KNOWSHOW, "pgr", tmp_path, limit=2).number.value == 2
    with pytest.raises(InputError, match="another run"):
        stg.Quiz(DEMO_KNOWSHOW, "tgr", tmp_path)


def test_a_fault_shows_in_the_annotator(tmp_path):
    write_video(tmp_path / "a.mp4")
    annotator = stg.Annotator(tmp_path / "d.jsonl", tmp_path)
    annotator.query.value = "a thing"
    annotator.add()
    annotator.start.value = 5
    assert "after end_s" in annotator.message.value
    assert annotator.project.rows()["a-1"]["start_s"] == 0
