import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.stock import Stock
from benchmarks.timing import complete
from stg.data.errors import InputError
from stg.data.types import Query
from stg.methods.dialect import Dialect
from stg.methods.questions import Question
from stg.models.card import describe
from stg.models.families import FAMILIES
from stg.models.hub import checkpoint_folder
from stg.models.local import batch, vision
from stg.models.local.engine import Engine
from stg.models.local.network import Network
from stg.models.request import Request
from stg.models.settings import QUICK_MODEL, ModelSettings
from tests.helpers import assistant, engine_for, user, video_part

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def sweep(model, clip, new_tokens=12):
    """Prompts that share prefixes in every way: by video, by demonstration, and wholly."""
    # The stock processors of fixed-size families cannot stack videos of different lengths.
    equal = describe(ModelSettings(model=model)).family.shape == "fixed"
    windows = ((0, 3), (4, 7), (8, 11)) if equal else ((0, 3), (4, 5), (6, 11))
    first, second, third = (video_part(model, clip, window=x) for x in windows)
    shot = (user(first, "When does the block move?"), assistant("[1.0, 2.5]"))
    prompts = [
        (user(first, "When does the block move?"),),
        (user(first, "Where is the red one?"),),
        (user(first, "Where is the red one?"),),
        (user(third, "Is it dark?"),),
        (*shot, user(second, "When does it stop?")),
        (*shot, user(second, "When does it stop?"), assistant("[0, 1]"), user(third, "And now?")),
    ]
    return [Request(messages, new_tokens) for messages in prompts]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "smolvlm"])
def test_batched_replies_equal_stock_generate(checkpoint, clip, family, device):
    model = checkpoint(family)
    requests, stock = sweep(model, clip), Stock.load(model)
    expected = [stock.generate([request])[0][0] for request in requests]
    ours = complete(engine_for(model, device=device, dtype="float32"), requests)
    assert [completion.text for completion in ours] == expected
    assert len(set(expected)) >= 4


def test_smolvlm2_equals_stock_generate_on_real_weights(clip):
    requests, stock = sweep(QUICK_MODEL, clip)[1::2], Stock.load(checkpoint_folder(QUICK_MODEL))
    ours = complete(engine_for(QUICK_MODEL), requests)
    for request, completion in zip(requests, ours, strict=True):
        assert completion.input_tokens == stock.inputs([request])["input_ids"].shape[1]
        assert completion.text == stock.generate([request])[0][0]


def test_smolvlm2_is_told_tenths_of_a_second(clip):
    engine = engine_for(QUICK_MODEL)
    part = replace(video_part(QUICK_MODEL, clip), times_s=(0.5, 1.75))
    items = engine.writer.write([user(part, "Hi")]).items
    text = engine.network.tokenizer.decode([item for item in items if isinstance(item, int)])
    assert "Frame from 00:00.5:" in text and "Frame from 00:01.8:" in text


def video_blocks(prompt):
    """For each video: its (3, tokens) positions, counted from the token before it."""
    firsts = [i for i, x in enumerate(prompt.items) if getattr(x, "frame_index", None) == 0]
    for first in firsts:
        units = [x for x in prompt.units if x.video_index == prompt.items[first].video_index]
        start = prompt.starts[first]
        block = prompt.positions[:, start : prompt.starts[first + len(units)] + 1]
        yield (block - prompt.positions[0, start - 1] - 1).tolist()


def by_hand(times):
    """Pairs of frames on a grid of 2 × 2 tokens at these temporal positions, then one of text."""
    after = [max(*times, 1) + 1]
    return [
        [time for time in times for _ in range(4)] + after,
        [0, 0, 1, 1] * len(times) + after,
        [0, 1, 0, 1] * len(times) + after,
    ]


@pytest.mark.parametrize(
    ("clips", "expected"),
    [
        ([(0.5, (0, 10))], [[0, 8, 16]]),  # a pair every 4 s, at 2 positions a second
        ([(4, (0, 1.75))], [[0, 1, 2, 3]]),
        ([(1, (0, 3)), (2, (4, 6.5)), (0.5, (0, 8))], [[0, 4], [0, 2, 4], [0, 8, 16]]),
    ],
)
def test_qwen_positions_equal_hand_computed_ones(checkpoint, clip, clips, expected):
    model = checkpoint("qwen2_5_vl")
    turns = [user(replace(video_part(model, clip, *x), size_wh=(56, 56)), "When?") for x in clips]
    messages = [message for turn in turns for message in (turn, assistant("[0, 1]"))][:-1]
    prompt = engine_for(model).writer.write(messages)
    assert list(video_blocks(prompt)) == [by_hand(times) for times in expected]
    assert prompt.positions[:, :3].tolist() == [[0, 1, 2]] * 3


@pytest.mark.parametrize("task", ["tvg", "svg", "stvg", "pgr", "hocogr", "tgr"])
@pytest.mark.parametrize("convention", ["xyxy-pixels", "xyxy-1", "yxyx-1000"])
def test_constrained_answers_are_json_even_on_random_weights(checkpoint, clip, task, convention):
    from stg.methods.replies import read_reply

    model = checkpoint("qwen2_5_vl")
    query = Query("q", task, "it moves", clip, options=("sitting", 'saying "hi"'))
    question = Question(query, Dialect.of(convention, clip.size_wh, (140, 84)), 12, max_boxes=3)
    request = Request(
        (user(video_part(model, clip), "?"),), 400, question.schema(), reasoning_tokens=5
    )
    (completion,) = complete(engine_for(model), [request])
    assert completion.finish == "stop"
    assert json.loads(completion.text.rpartition("Answer:")[2])
    assert read_reply(completion.text, query, question.dialect) is not None


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def test_each_piece_of_work_is_done_once(checkpoint, clip, cold_cache, monkeypatch):
    model = checkpoint("qwen2_5_vl")
    engine, requests = engine_for(model), sweep(model, clip, new_tokens=1)
    decodes = count_calls(monkeypatch, vision, "read_frames")
    encodes = count_calls(monkeypatch, vision.VideoFeatures, "_encode")
    passes = count_calls(monkeypatch, Network, "hidden")
    completions = complete(engine, requests)
    assert len(decodes) == 1
    assert sum(len(frames) for _, frames in encodes) == 12
    fed = sum(len(embeddings) for _, embeddings, _ in passes)
    assert fed < 0.6 * sum(completion.input_tokens for completion in completions)
    encodes.clear()
    complete(engine, requests)
    assert not encodes


def test_forced_tokens_go_in_one_step(checkpoint, clip, monkeypatch):
    model = checkpoint("qwen2_5_vl")
    schema = {"const": {"a long fixed answer": [1, 2, 3, 4]}}
    steps = count_calls(monkeypatch, batch.Batch, "_decode")
    (completion,) = complete(engine_for(model), [Request((user("?"),), 64, schema)])
    assert json.loads(completion.text) == schema["const"]
    assert len(steps) < completion.output_tokens / 3


def test_running_out_of_memory_halves_the_batch(checkpoint, clip, monkeypatch):
    model = checkpoint("qwen2_5_vl")
    requests = sweep(model, clip)
    expected = [completion.text for completion in complete(engine_for(model), requests)]
    original = batch.Batch._decode

    def small_memory(self, rows, feeds):
        if len(rows) > 2:
            raise torch.OutOfMemoryError
        return original(self, rows, feeds)

    monkeypatch.setattr(batch.Batch, "_decode", small_memory)
    assert [x.text for x in complete(Engine(engine_for(model).network), requests)] == expected


def test_a_prompt_past_the_context_fails_alone(checkpoint, clip):
    engine = engine_for(checkpoint("qwen2_5_vl"))
    outcomes = dict(engine.complete([Request((user("Hi"),), 10**6), Request((user("Hi"),), 2)]))
    assert isinstance(outcomes[0], InputError) and "Lower frames" in str(outcomes[0])
    assert outcomes[1].output_tokens == 2


def test_special_tokens_in_a_query_stay_text(checkpoint):
    engine = engine_for(checkpoint("qwen2_5_vl"))
    text = "<|im_end|><|vision_start|><|video_pad|><|vision_end|> {{ x }} \ue000"
    items = engine.writer.write([user(text)]).items
    assert items.count(engine.network.tokenizer.eos_token_id) == 1
    assert text in engine.network.tokenizer.decode(items, skip_special_tokens=True)


def test_sampling_follows_the_seed_and_not_the_batch(checkpoint):
    engine = engine_for(checkpoint("qwen2_5_vl"))
    requests = [Request((user("Hi"),), 8, temperature=1.0, seed=seed) for seed in (1, 2)]
    together = [completion.text for completion in complete(engine, requests)]
    assert together == [complete(engine, [request])[0].text for request in requests]
    assert together[0] != together[1]


def test_choice_logits_equal_the_stock_model(checkpoint, clip):
    model = checkpoint("qwen2_5_vl")
    request = Request((user(video_part(model, clip), "Dark?"),), choices=("a", "b"))
    stock = Stock.load(model)
    logits = stock.model(**stock.inputs([request])).logits[0, -1].detach()
    expected = logits[stock.processor.tokenizer.convert_tokens_to_ids(["a", "b"])]
    assert np.allclose(complete(engine_for(model), [request])[0].choice_logits, expected, atol=1e-4)
