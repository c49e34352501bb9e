from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.stock import Stock
from benchmarks.timing import complete
from stg.data.errors import SetupError
from stg.gram.evidence import EvidenceHook
from stg.gram.settings import Gram
from stg.gram.triggers import ends_sentence
from stg.methods.registry import make_method
from stg.models.hook import VideoTokens
from stg.models.hub import checkpoint_folder
from stg.models.request import Request
from stg.models.settings import QUICK_MODEL
from tests.helpers import assistant, engine_for, user, video_part
from tests.models.test_engine import DEVICES

STEPS = ["A block moves at 5.1s and stops.", " It is 0.25 wide at second 7.", " Then it goes dark."]
WRAP = {
    "smolvlm": ("<fake_token_around_image><global-img>", "<fake_token_around_image>"),
    "qwen2_5_vl": ("<|vision_start|>", "<|vision_end|>"),
}
CHOSEN, NEW_TOKENS = 5, 6


@torch.no_grad()
def reference(stock, request, original_positions):
    """GRAM at its plainest: eager attention maps, no cache, and the whole sequence every time."""
    model, tokenizer, inputs = stock.model, stock.processor.tokenizer, stock.inputs([request])
    decoder, grid = model.get_decoder(), model.config.model_type == "qwen2_5_vl"
    seen = {}
    handle = decoder.register_forward_pre_hook(lambda _, __, x: seen.update(x), with_kwargs=True)
    model(**inputs)
    handle.remove()
    sequence = seen["inputs_embeds"][0]
    positions = seen["position_ids"][-3:, 0] if grid else torch.arange(len(sequence)).repeat(3, 1)
    video_id = model.config.video_token_id if grid else model.config.image_token_id
    video = (inputs["input_ids"][0] == video_id).nonzero()[:, 0]

    def append(embeddings, at=None):
        nonlocal sequence, positions
        following = positions.max() + 1 + torch.arange(len(embeddings)).repeat(3, 1)
        sequence = torch.cat([sequence, embeddings])
        positions = torch.cat([positions, following if at is None else at], 1)

    def write(ids):
        append(model.get_input_embeddings()(torch.tensor(ids)))

    def forward():
        ids = positions[:, None] if grid else positions[:1]
        # An explicit mask keeps transformers from taking repeated positions for packed sequences.
        mask = torch.ones(1, len(sequence))
        return decoder(
            inputs_embeds=sequence[None],
            position_ids=ids,
            attention_mask=mask,
            output_attentions=True,
            use_cache=False,
        )

    picks, weights = [], []
    before, after = (
        tokenizer.encode(x, add_special_tokens=False) for x in WRAP[model.config.model_type]
    )
    for step in STEPS:
        write(tokenizer.encode(step, add_special_tokens=False))
        row = torch.stack([maps[0, :, -1] for maps in forward().attentions]).mean((0, 1))[video]
        chosen = row.topk(CHOSEN).indices.sort().values
        picks.append(chosen.tolist())
        weights.append(row[chosen].tolist())
        write(before)
        append(sequence[video[chosen]], positions[:, video[chosen]] if original_positions else None)
        write(after)
    write(tokenizer.encode(request.answer_cue, add_special_tokens=False))
    answer = []
    while len(answer) < NEW_TOKENS:
        token = int(model.lm_head(forward().last_hidden_state[0, -1]).argmax())
        if token == model.generation_config.eos_token_id:
            break
        answer.append(token)
        write([token])
    return picks, weights, tokenizer.decode(answer, skip_special_tokens=True)


def scripted(engine, messages, gram):
    script = "".join(STEPS)
    budget = len(engine.writer.encode_text(script))
    return Request(messages, NEW_TOKENS, reasoning_tokens=budget, script=script, hook=gram)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("family", "positions"),
    [("qwen2_5_vl", "sequential"), ("qwen2_5_vl", "original"), ("smolvlm", "sequential")],
)
def test_choices_and_output_equal_the_plain_reference(checkpoint, clip, family, positions, device):
    if family == "smolvlm" and device == "cuda":
        pytest.skip("the random checkpoint covers the GPU")
    model = QUICK_MODEL if family == "smolvlm" else checkpoint(family)
    engine, gram = (
        engine_for(model, device=device, dtype="float32"),
        Gram(tokens=CHOSEN, positions=positions),
    )
    part = video_part(model, clip)
    prompts = [(user(part, "What happens?"),), (user(part, "Where does the red block go?"),)]
    prompts += [(user(video_part(model, clip, window=(5, 10)), "And here?"),)] * (
        family != "smolvlm"
    )
    requests = [scripted(engine, messages, gram) for messages in prompts]
    stock = Stock.load(checkpoint_folder(model), attention="eager")
    for request, completion in zip(requests, complete(engine, requests), strict=True):
        picks, weights, answer = reference(stock, request, positions == "original")
        steps = completion.details["gram"]["steps"]
        assert [step["text"] for step in steps] == [step.strip() for step in STEPS]
        assert [step["tokens"] for step in steps] == picks
        assert np.allclose([step["attention"] for step in steps], weights, rtol=2e-3)
        assert completion.text == "".join(STEPS) + request.answer_cue + answer


@pytest.mark.parametrize(
    "family", ["qwen2_5_vl", "qwen3_vl", "internvl", "llava_onevision", "ovis2_5"]
)
def test_few_shot_evidence_comes_from_the_query_video_with_its_times(checkpoint, clip, family):
    model = checkpoint(family)
    shot, part = (
        video_part(model, clip, window=x, time_marker="<{:.1f}s>") for x in ((0, 3), (8, 11))
    )
    engine, messages = (
        engine_for(model),
        (user(shot, "When?"), assistant("[0, 1]"), user(part, "When?")),
    )
    gram = Gram(tokens=4, repeats=False, max_insertions=2)
    (completion,) = complete(engine, [scripted(engine, messages, gram)])
    first, second = completion.details["gram"]["steps"]
    assert min(first["times_s"] + second["times_s"]) >= 8
    assert not set(first["tokens"]) & set(second["tokens"])
    assert np.max(first["regions_xyxy"], 0)[2] <= clip.size_wh[0]


def test_timestamps_go_before_each_pair_of_frames(checkpoint, clip):
    model = checkpoint("qwen2_5_vl")
    engine, part = (
        engine_for(model),
        video_part(model, clip, window=(4, 7), time_marker=Gram().time_marker),
    )
    items = engine.writer.write([user(part, "?")]).items
    text = engine.network.tokenizer.decode([item for item in items if isinstance(item, int)])
    assert "<0.5s><|vision_start|><|vision_end|><2.5s><|vision_start|><|vision_end|>" in text


def test_nothing_is_inserted_inside_the_answer(checkpoint, clip):
    model = checkpoint("qwen2_5_vl")
    engine = engine_for(model)
    request = scripted(engine, (user(video_part(model, clip), "?"),), Gram(tokens=2))
    request = replace(
        request, max_new_tokens=60, answer_schema={"const": "It ends. It ends again."}
    )
    (completion,) = complete(engine, [request])
    assert completion.text.endswith('"It ends. It ends again."')
    assert len(completion.details["gram"]["steps"]) == len(STEPS)


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("It moves.", True),
        ("Why?\n", True),
        ("at 5.1s", False),
        ("Steps:\n1.", False),
        ("a cup, e.g.", False),
        ("..", False),
    ],
)
def test_sentence_ends(text, ends):
    assert ends_sentence(text) is ends


@pytest.mark.parametrize(("selection", "finds"), [("attention", False), ("contrast", True)])
def test_contrast_discounts_a_sink_that_every_frame_has(selection, finds):
    attention = np.full((4, 4), 0.01, np.float32)
    attention[:, 0], attention[2, 3] = 0.2, 0.05
    frames, empty = np.repeat(range(4), 4), torch.zeros(0, 1)
    video = VideoTokens(
        lambda x: torch.zeros(len(x), 1),
        np.zeros((3, 16), int),
        0 * frames,
        frames,
        1.0 * frames,
        np.ones((16, 4)),
        (empty, empty),
    )
    hook = EvidenceHook(Gram(tokens=1, selection=selection), video, 0)
    hook.insert("It moves.", " The", attention.ravel(), 0)
    assert (hook.report()["gram"]["steps"][0]["tokens"] == [11]) is finds


def test_evidence_is_refused_where_it_is_unsound(checkpoint):
    for model in (checkpoint("qwen3_5"), "gpt-4o"):
        with pytest.raises(SetupError, match=r"gram\.evidence=false"):
            make_method("gram", model=model).fit([])
        assert make_method("gram", model=model, **{"gram.evidence": False}).fit([])
