"""What differs between the model families that the local engine runs. No torch is imported."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from stg.models.settings import Convention

# Text in the model's own markup, a unit's index, or a learnt embedding taken from the model.
Piece = str | int | Callable[[Any], Any]


@dataclass(frozen=True)
class Family:
    """A unit is the one or two frames that the vision encoder turns into a grid of tokens."""

    convention: Convention
    # From each unit's time and the clip's duration: what takes the place of `placeholder`.
    layout: Callable[[Sequence[float], float], list[Piece]]
    # From the model and its video processor's output: (tokens, width), in reading order.
    encode: Callable[[Any, Mapping[str, Any]], Any]
    placeholder: str = "<video>"
    wrap: tuple[Piece, Piece] = ("", "")  # goes around a block of video tokens
    frames_per_unit: int = 1
    token_px: int = 28  # the side of the square that one token covers
    shape: str = "any"  # "any", "square", or "fixed" at the encoder's own size
    grid_positions: bool = False  # rotary positions have time, row and column axes
    tells_time: bool = False  # the layout or the positions give each unit's time
    recurrent: bool = False  # some layers keep a running state in place of keys and values


def _wrapped(labels: Sequence[str], wrap: tuple[Piece, Piece]) -> list[Piece]:
    return [piece for i, label in enumerate(labels) for piece in (label, wrap[0], i, wrap[1])]


_SMOL_WRAP = "<fake_token_around_image><global-img>", "<fake_token_around_image>"
_QWEN_WRAP = "<|vision_start|>", "<|vision_end|>"
_QWEN_PLACEHOLDER = "<|vision_start|><|video_pad|><|vision_end|>"
_INTERN_WRAP = "<img>", "</img>"
_OVIS_WRAP = (
    lambda model: model.model.multi_modal_projector.get_visual_indicator_features(model.device)[2],
    lambda model: model.model.multi_modal_projector.get_visual_indicator_features(model.device)[3],
)


def _smolvlm_layout(times_s: Sequence[float], duration_s: float) -> list[Piece]:
    """The processor's layout, with tenths of a second where it would cut times to whole ones."""
    from num2words import num2words
    from transformers.models.smolvlm import processing_smolvlm as stock

    duration = timedelta(seconds=int(duration_s))
    intro = stock.DEFAULT_VIDEO_INTRO.format(
        frame_count=num2words(len(times_s)), video_duration=duration
    )
    clocks = ["{:02.0f}:{:04.1f}".format(*divmod(round(time_s, 1), 60)) for time_s in times_s]
    labels = [stock.FRAME_TIMESTAMP_MESSAGE.format(timestamp=clock) for clock in clocks]
    return [intro, *_wrapped(labels, _SMOL_WRAP), stock.DEFAULT_MEDIA_OUTTRO]


def _qwen3_layout(times_s: Sequence[float], _: float) -> list[Piece]:
    return _wrapped([f"<{time_s:.1f} seconds>" for time_s in times_s], _QWEN_WRAP)


def _internvl_layout(times_s: Sequence[float], _: float) -> list[Piece]:
    labels = ["\n" * (i > 0) + f"Frame{i + 1}: " for i in range(len(times_s))]
    return _wrapped(labels, _INTERN_WRAP)


def _encode_grid(model: Any, inputs: Mapping[str, Any]) -> Any:
    """Qwen3-VL also feeds features to its first decoder layers; they ride along as extra width."""
    import torch

    output = model.model.get_video_features(inputs["pixel_values_videos"], inputs["video_grid_thw"])
    levels = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
    return torch.cat([torch.cat(list(level)) for level in levels], -1)


def _encode_smolvlm(model: Any, inputs: Mapping[str, Any]) -> Any:
    frames = inputs["pixel_values"][0].to(model.dtype)
    return model.model.connector(model.model.vision_model(frames).last_hidden_state).flatten(0, 1)


def _encode_internvl(model: Any, inputs: Mapping[str, Any]) -> Any:
    frames = inputs["pixel_values_videos"].flatten(0, -4)
    return model.model.get_image_features(frames).pooler_output.flatten(0, 1)


def _encode_onevision(model: Any, inputs: Mapping[str, Any]) -> Any:
    output = model.model.get_video_features(inputs["pixel_values_videos"].to(model.dtype))
    return output.pooler_output[0, :-1]  # the closing newline is placed by the layout


_QWEN: dict[str, Any] = {
    "encode": _encode_grid,
    "placeholder": _QWEN_PLACEHOLDER,
    "wrap": _QWEN_WRAP,
    "frames_per_unit": 2,
    "grid_positions": True,
    "tells_time": True,
}
# By the `model_type` in a checkpoint's config.json.
FAMILIES = {
    "smolvlm": Family(
        "xyxy-1000",
        _smolvlm_layout,
        _encode_smolvlm,
        wrap=_SMOL_WRAP,
        token_px=64,
        shape="square",
        tells_time=True,
    ),
    "qwen2_5_vl": Family(
        "xyxy-pixels",
        lambda times_s, _: [_QWEN_WRAP[0], *range(len(times_s)), _QWEN_WRAP[1]],
        **_QWEN,
    ),
    "qwen3_vl": Family("xyxy-1000", _qwen3_layout, token_px=32, **_QWEN),
    "qwen3_5": Family("xyxy-1000", _qwen3_layout, token_px=32, recurrent=True, **_QWEN),
    "internvl": Family(
        "xyxy-1000", _internvl_layout, _encode_internvl, wrap=_INTERN_WRAP, shape="fixed"
    ),
    "llava_onevision": Family(
        "xyxy-1",
        lambda times_s, _: [*range(len(times_s)), lambda model: model.model.image_newline],
        _encode_onevision,
        shape="fixed",
    ),
    "ovis2_5": Family(
        "xyxy-1",
        lambda times_s, _: [_OVIS_WRAP[0], *range(len(times_s)), _OVIS_WRAP[1]],
        _encode_grid,
        wrap=_OVIS_WRAP,
        token_px=32,
    ),
}


def marked_layout(family: Family, times_s: Sequence[float], marker: str) -> list[Piece]:
    """Each unit as a block of its own, after its time written as text."""
    return _wrapped([marker.format(time_s) for time_s in times_s], family.wrap)
