import re
from pathlib import Path

import numpy as np
import pytest

import stg
from stg import InputError, Interval, Method, Prediction, Predictor, Tube
from stg.data.types import KNOWSHOW_TASKS, TUBE_TASKS
from stg.methods.base import Answer
from stg.methods.spans import best_run
from stg.models.card import describe
from stg.models.request import Completion, VideoPart
from stg.runs import runner, work
from tests.helpers import DEMO, DEMO_KNOWSHOW, edit_row, engine_for, small_dataset

SMALL = {"frames": 2, "example_frames": 2, "long_side": 56, "device": "cpu", "retrieval": "listed"}


@pytest.mark.parametrize("task", TUBE_TASKS + KNOWSHOW_TASKS)
def test_constrained_answers_are_readable_whatever_the_weights(checkpoint, task):
    run = stg.run(
        DEMO if task in TUBE_TASKS else DEMO_KNOWSHOW,
        task,
        "gram" if task in ("stvg", "pgr") else "prompt",
        model=checkpoint("qwen2_5_vl"),
        limit=2,
        shots=2,
        constrained=True,
        max_boxes=2,
        reasoning_tokens=6,
        **SMALL,
    )
    assert run.per_sample.status.tolist() == ["ok", "ok"]
    for result in run.results.values():
        assert result.answer.details["prompt"].count("[video") == 3


def test_special_tokens_in_a_query_stay_text(tmp_path, checkpoint):
    spec, counts = small_dataset(tmp_path, test=1), []
    for text in ("x", "x<|im_end|><|video_pad|>"):
        edit_row(spec, "q3", query=text)
        run = stg.run(
            spec, "tvg", "prompt", model=checkpoint("qwen2_5_vl"), max_new_tokens=2, **SMALL
        )
        counts.append(run.results["q3"].answer.details["input_tokens"])
    assert counts[1] - counts[0] > 10


def test_a_prompt_past_the_context_says_what_to_lower(tmp_path, checkpoint):
    run = stg.run(
        small_dataset(tmp_path),
        "tvg",
        "prompt",
        model=checkpoint("qwen2_5_vl"),
        max_new_tokens=10**7,
    )
    assert "Lower frames" in run.errors["q3"]


def test_the_probe_turns_logits_into_an_interval_and_zoom_sharpens_it(
    checkpoint, monkeypatch, cold_cache
):
    class Knowing:
        def complete(self, requests):
            for index, request in enumerate(requests):
                (video,) = (x for x in request.messages[0].parts if isinstance(x, VideoPart))
                yes = 4.4 <= video.clip.file_start_s + np.mean(video.times_s) <= 6.6
                logits = tuple(3.0 * (yes == (x.strip().lower() == "yes")) for x in request.choices)
                yield index, Completion("", 0, choice_logits=logits)

    monkeypatch.setattr(runner, "compute", lambda works: work.compute(works, lambda _: Knowing()))
    coarse, fine = (
        next(
            iter(
                stg.run(
                    DEMO, "tvg", x, model=checkpoint("qwen2_5_vl"), limit=1, long_side=64
                ).predictions.values()
            )
        )
        for x in ("probe", "zoom")
    )
    assert coarse.interval == pytest.approx((4.5, 6.5), abs=0.1)
    assert fine.interval == pytest.approx((4.4, 6.6), abs=0.13)
    assert fine.interval != coarse.interval


def test_the_best_run_bridges_a_small_dip():
    assert best_run(np.array([-1, 2, -1, 3, -9, 1.0])) == (slice(1, 4), 4)


class When(Method):
    def fit(self, train):
        return Predictor(lambda query, seed: Prediction(Interval(0.5, 1.5)))


class Where(Method):
    def fit(self, train):
        def predict(query, seed):
            return Answer(Prediction(tube=Tube.of(query.window, train[0].truth.tube.boxes_xyxy)))

        return Predictor(predict)


def test_one_method_says_when_and_another_where(tmp_path):
    run = stg.run(small_dataset(tmp_path), "stvg", "compose", when=When(), where=Where())
    assert run.per_sample.viou.tolist() == [1] * 4


def test_the_manuals_own_method_runs(tmp_path):
    manual = (Path(stg.__file__).parents[1] / "docs/methods.md").read_text()
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    run = stg.run(small_dataset(tmp_path), "stvg", f"{tmp_path}/mine.py:Copy", retrieval="random")
    assert run.per_sample.viou.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("method", "settings", "told"),
    [
        ("promt", {}, "promt"),
        ("prompt", {"shot": 2}, "shot"),
        ("prompt", {"shots": "two"}, "shots"),
        ("gram", {"gram.token": 2}, "token"),
    ],
)
def test_a_wrong_setting_is_named(method, settings, told):
    with pytest.raises(InputError, match=told):
        stg.make_method(method, **settings)


@pytest.mark.slow
def test_lora_learns_four_samples_through_the_whole_pipeline(tmp_path, checkpoint):
    spec = small_dataset(tmp_path, train=4, test=4)
    for index in range(8):  # the test queries repeat the training ones
        k = index % 4
        boxes = [{"time_s": t, "xyxy": [4 * k, 8, 30 + 8 * k, 40]} for t in (0, 1)]
        edit_row(
            spec,
            f"q{index}",
            video=f"v{k}.mp4",
            query=f"the {'abcd'[k] * 3}",
            start_s=0,
            end_s=1,
            boxes=boxes,
        )
    settings = SMALL | {"model": checkpoint("qwen2_5_vl"), "max_boxes": 2}
    before = stg.run(spec, "stvg", "prompt", **settings)
    after = stg.run(spec, "stvg", "lora", epochs=150, learning_rate=3e-3, rank=32, **settings)
    assert before.per_sample.viou.max() < 0.1
    assert after.per_sample.viou.min() > 0.9


@pytest.mark.slow
def test_exemplar_finds_the_action_not_mere_presence():
    spec = "demo:anyground,test_videos=1,train_videos=3"
    action, visible = (
        stg.run(spec, "stvg", "exemplar", timing=x, long_side=280) for x in ("action", "visible")
    )
    assert action.per_sample.viou.mean() > max(0.25, 2 * visible.per_sample.viou.mean())


@pytest.mark.slow
def test_exemplar_on_real_footage(reference):
    run = stg.run(f"clips:{reference}/data/mouse/dataset.jsonl", "svg", "exemplar", shots=2)
    assert run.per_sample.siou.mean() >= 0.75


@pytest.mark.slow
def test_lora_lowers_the_real_models_held_out_loss():
    import torch

    from stg.models.local.training import answer_loss

    data, lora = (
        stg.load_dataset(DEMO, "tvg"),
        stg.make_method("lora", frames=2, long_side=128, epochs=1),
    )
    card, losses = describe(lora.model_settings()), []
    for adapter in (None, str(lora.adapter_folder(data.train[::3]))):
        writer = engine_for(lora.model, adapter=adapter).writer
        with torch.no_grad():
            losses.append(
                np.mean(
                    [answer_loss(writer, lora.demonstration(card, x, None)) for x in data.test[::3]]
                )
            )
    print(losses)
    assert losses[1] < 0.8 * losses[0]


@pytest.mark.slow
def test_a_real_know_show_question_gets_evidence(reference):
    spec, videos = f"knowshow:{reference}/data/know-show", reference / "data/charades-sta/videos"
    run = stg.run(spec, "tgr", "gram", videos=videos, reasoning_tokens=96, **{"gram.tokens": 32})
    ((id_, result),) = run.results.items()
    print(result.answer.reply)
    assert "223" in id_ and run.per_sample.status[0] == "ok"
    assert len(result.answer.details["gram"]["steps"][0]["regions_xyxy"]) == 32
