"""Which video-language model answers, and how it is reached."""

from typing import Literal

from pydantic import PositiveInt

from stg.data.settings import Settings

QUICK_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


class ModelSettings(Settings):
    neutral = ("device", "batch_size")

    model: str = QUICK_MODEL  # a roster name, a hub id or a folder
    revision: str | None = None
    adapter: str | None = None  # a folder of LoRA weights
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    batch_size: PositiveInt | None = None  # None sizes batches to the memory at hand

    def model_settings(self) -> "ModelSettings":
        """These fields alone, from a method that inherits them."""
        return ModelSettings(**{name: getattr(self, name) for name in ModelSettings.model_fields})
