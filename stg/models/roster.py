"""Every model of the two papers: how it is reached, its conventions and its frame settings."""

from dataclasses import dataclass
from typing import Literal

from stg.models.settings import QUICK_MODEL, Convention

# "served" models need the user's own OpenAI-compatible server; "imported" ones, a prediction file.
Route = Literal["local", "openai", "gemini", "served", "imported"]


@dataclass(frozen=True)
class Framing:
    """Which frames a model is shown, unless a setting says otherwise."""

    frames: int  # a count or, with `fps`, a cap
    example_frames: int
    fps: float | None = None
    long_side: int | None = None
    max_pixels: int | None = None


# The paper's zero-shot runs used 120 frames, not the official code's default of 32.
ANYGROUND = Framing(120, 16, fps=1, max_pixels=384**2)
FULL_SIZE = Framing(120, 16, fps=1)
WHOLE_VIDEO = Framing(3600, 3600, fps=1)
KNOWSHOW = Framing(24, 16, long_side=512)
SMALL = Framing(8, 4, long_side=256)


@dataclass(frozen=True)
class Entry:
    id: str
    route: Route
    convention: Convention | None = None  # None: that of its local family
    tubes: Framing = ANYGROUND  # for tvg, svg and stvg
    knowshow: Framing = KNOWSHOW
    token_px: int = 1  # a server resizes frames whose sides are not multiples of this


ROSTER = {
    "smolvlm2": Entry(QUICK_MODEL, "local", "xyxy-1000", SMALL, SMALL),
    # AnyGroundBench
    "qwen3-vl-4b": Entry("Qwen/Qwen3-VL-4B-Instruct", "local", "xyxy-1000"),
    "qwen3-vl-8b": Entry("Qwen/Qwen3-VL-8B-Instruct", "local", "xyxy-1000"),
    "qwen3.5-4b": Entry("Qwen/Qwen3.5-4B", "local", "xyxy-1000"),
    "qwen3.5-9b": Entry("Qwen/Qwen3.5-9B", "local", "xyxy-1000"),
    "internvl3-8b": Entry("OpenGVLab/InternVL3-8B-hf", "local", "xyxy-1000"),
    "internvl3-14b": Entry("OpenGVLab/InternVL3-14B-hf", "local", "xyxy-1000"),
    "internvl3.5-8b": Entry("OpenGVLab/InternVL3_5-8B-HF", "local", "xyxy-1000"),
    "eagle2.5-8b": Entry("nvidia/Eagle2.5-8B", "served", "xyxy-1000", FULL_SIZE),
    "gpt-4o": Entry("gpt-4o", "openai", "xyxy-1", FULL_SIZE),
    "gpt-5.1": Entry("gpt-5.1", "openai", "xyxy-1", FULL_SIZE),
    "gemini-2.5-flash": Entry("gemini-2.5-flash", "gemini", "yxyx-1000", WHOLE_VIDEO),
    "gemini-2.5-pro": Entry("gemini-2.5-pro", "gemini", "yxyx-1000", WHOLE_VIDEO),
    "gemini-3-flash": Entry("gemini-3-flash-preview", "gemini", "yxyx-1000", WHOLE_VIDEO),
    "gemini-3.1-pro": Entry("gemini-3.1-pro-preview", "gemini", "yxyx-1000", WHOLE_VIDEO),
    "llava-st": Entry("LLaVA-ST", "imported", tubes=Framing(100, 100)),
    # Know-Show, with GPT-4o and Gemini 3.1 Pro above
    "qwen2.5-vl-7b": Entry("Qwen/Qwen2.5-VL-7B-Instruct", "local", "xyxy-pixels", token_px=28),
    "video-r1": Entry("Video-R1/Video-R1-7B", "local", "xyxy-pixels", token_px=28),
    "llava-onevision-7b": Entry("llava-hf/llava-onevision-qwen2-7b-ov-hf", "local", "xyxy-1"),
    "ovis2.5-9b": Entry("ovis-community/Ovis2.5-9B", "local", "xyxy-1"),
    "minicpm-v-4.5": Entry("openbmb/MiniCPM-V-4_5", "served", "xyxy-1000"),
    "videochat2": Entry("VideoChat2", "imported"),
    "longva": Entry("LongVA", "imported"),
    "video-utr-7b": Entry("Video-UTR-7B", "imported"),
}


def find_entry(name: str) -> Entry | None:
    by_id = {entry.id.lower(): entry for entry in ROSTER.values()}
    return (by_id | ROSTER).get(name.lower())
