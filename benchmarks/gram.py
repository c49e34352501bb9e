"""GRAM's cases, on Qwen2.5-VL's architecture with random weights and a scripted reasoning."""

import multiprocessing
import resource
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.checkpoints import random_checkpoint, save_random_checkpoint
from benchmarks.stock import Stock
from benchmarks.timing import Row, cold_cache, compared, complete, timed, writing_all_tokens
from stg.data.load import load_dataset
from stg.data.video import frame_times
from stg.gram.settings import Gram
from stg.models.backend import open_backend
from stg.models.families import FAMILIES
from stg.models.local.engine import Engine
from stg.models.local.network import prepare
from stg.models.request import Message, Request, VideoPart
from stg.models.settings import ModelSettings

_STEPS = [
    "The person is at the left.",
    " Then the person moves.",
    " The box is in the frame.",
    " It is in the hand.",
]
_CUE, _CHOSEN = "\nAnswer:", 64
_SMALL: dict[str, Any] = {
    "text": {
        "hidden_size": 512,
        "intermediate_size": 1408,
        "num_hidden_layers": 8,
        "num_attention_heads": 8,
        "initializer_range": 0.02,
    },
    "vision": {
        "hidden_size": 128,
        "intermediate_size": 340,
        "depth": 4,
        "fullatt_block_indexes": [3],
    },
}
_SEVEN_B: dict[str, Any] = {
    "text": {
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_hidden_layers": 28,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "vocab_size": 152064,
        "initializer_range": 0.02,
    },
    "vision": {
        "hidden_size": 1280,
        "intermediate_size": 3420,
        "depth": 32,
        "num_heads": 16,
        "fullatt_block_indexes": [7, 15, 23, 31],
        "initializer_range": 0.02,
    },
}


def _requests(processor: Any, videos: int, new_tokens: int, frames: int = 24) -> list[Request]:
    """Four questions on each video. The reasoning's tokens count among the new ones."""
    budget = len(processor.tokenizer.encode("".join(_STEPS), add_special_tokens=False))
    requests = []
    for sample in load_dataset("demo:anyground,test_videos=2,train_videos=1", "stvg").test[
        : 4 * videos
    ]:
        clip = sample.query.clip
        video = VideoPart(clip, tuple(frame_times(clip, count=frames).tolist()), (504, 336))
        messages = (Message("user", (video, f"When and where? {sample.query.text}")),)
        request = Request(messages, new_tokens - budget, reasoning_tokens=budget, answer_cue=_CUE)
        requests.append(replace(request, script="".join(_STEPS), hook=Gram(tokens=_CHOSEN)))
    return requests


@torch.inference_mode()
def _with_eager_maps(stock: Stock, request: Request) -> None:
    """GRAM as transformers offers it: cached decoding that returns the attention maps."""
    model, encode = stock.model, partial(stock.processor.tokenizer.encode, add_special_tokens=False)
    inputs, seen = stock.inputs([request]), dict[str, Any]()
    decoder = model.get_decoder()
    handle = decoder.register_forward_pre_hook(lambda _, __, x: seen.update(x), with_kwargs=True)
    cache = model(
        **inputs, use_cache=True, output_attentions=True, logits_to_keep=1
    ).past_key_values
    handle.remove()
    video = (inputs.input_ids[0] == model.config.video_token_id).nonzero()[:, 0]
    position = int(seen["position_ids"][-3:].max()) + 1

    def embed(ids: Sequence[int]) -> torch.Tensor:
        return model.get_input_embeddings()(torch.tensor(ids, device=model.device))

    def feed(embeddings: torch.Tensor) -> tuple[int, Any]:
        nonlocal position
        ids = torch.arange(position, position := position + len(embeddings), device=model.device)
        output = decoder(
            inputs_embeds=embeddings[None],
            position_ids=ids.expand(3, 1, -1),
            past_key_values=cache,
            output_attentions=True,
        )
        return int(model.lm_head(output.last_hidden_state[0, -1]).argmax()), output.attentions

    before, after = (embed(encode(x)) for x in ("<|vision_start|>", "<|vision_end|>"))
    for step in _STEPS:
        for token in encode(step):
            _, maps = feed(embed([token]))
        row = torch.stack([x[0, :, -1] for x in maps]).mean((0, 1))[video]
        feed(torch.cat([before, seen["inputs_embeds"][0, video[row.topk(_CHOSEN).indices]], after]))
    token, _ = feed(embed(encode(_CUE)))
    for _ in range(request.max_new_tokens - 1):
        token, _ = feed(embed([token]))


def _time_stg(engine: Any, requests: Sequence[Request]) -> float:
    done = []
    with cold_cache(), writing_all_tokens(engine):
        seconds = timed(lambda: done.extend(complete(engine, requests)))
    assert {(len(x.details["gram"]["steps"]), x.finish) for x in done} == {(4, "length")}
    return seconds


def speed() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        save_random_checkpoint("qwen2_5_vl", Path(folder), **_SMALL)
        engine, stock = (
            open_backend(ModelSettings(model=folder, device="cpu")),
            Stock.load(Path(folder), {"text_config": "eager", "vision_config": "sdpa"}),
        )
        _time_stg(engine, warming := _requests(stock.processor, 1, 64, frames=4)[:1])
        _with_eager_maps(stock, warming[0])
        requests = _requests(stock.processor, 2, 64)
        stock_s = sum(timed(partial(_with_eager_maps, stock, x)) for x in requests)
        yield compared(
            "gram",
            "cached decoding with eager attention maps",
            stock_s,
            _time_stg(engine, requests),
        )


def _peak_bytes(folder: str, video_tokens: int, on: bool) -> int:
    engine: Any = open_backend(ModelSettings(model=folder, device="cpu"))
    request = _requests(engine.network.processor, 1, 64, frames=2 * -(-video_tokens // 216))[0]
    with cold_cache():
        complete(engine, [request if on else replace(request, hook=None)])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def memory() -> Iterator[Row]:
    """Peak resident memory with GRAM over that without, each in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        save_random_checkpoint("qwen2_5_vl", Path(folder), **_SMALL)
        for tokens in (2000, 8000):
            with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
                plain, gram = (pool.apply(_peak_bytes, (folder, tokens, x)) for x in (False, True))
            yield {"case": f"gram-memory-{tokens}", "ratio": round(gram / plain, 3)}


def on_gpu() -> Iterator[Row]:
    """The 7B model in bfloat16: 40 questions on 10 videos. The stock loop runs without GRAM."""
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model, processor = random_checkpoint("qwen2_5_vl", **_SEVEN_B)
    torch.set_default_dtype(torch.float32)
    stock = Stock(model.eval(), processor)
    requests = _requests(processor, 10, 150)
    plain = [
        partial(stock.generate, [replace(x, max_new_tokens=150)], stop=False) for x in requests
    ]
    _, *each_s = map(timed, plain[:4])
    engine = Engine(prepare(model, processor, FAMILIES["qwen2_5_vl"], "random"))
    _time_stg(engine, _requests(processor, 1, 64, frames=4))
    stg_s = _time_stg(engine, requests)
    baseline = f"stock loop on {torch.cuda.get_device_name()} (3 of 40 questions, scaled)"
    yield compared("gpu", baseline, sum(each_s) / len(each_s) * len(requests), stg_s)
