"""Which video-language model answers, and how it is reached."""

from typing import ClassVar, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from stg.data.settings import Settings

QUICK_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"

# Axis order and scale of boxes. "pixels" are those of the frame as the model sees it.
Convention = Literal["xyxy-1000", "xyxy-1", "xyxy-pixels", "yxyx-1000"]


class ModelSettings(Settings):
    neutral: ClassVar[tuple[str, ...]] = (
        "model",
        "revision",
        "adapter",
        "base_url",
        "device",
        "batch_size",
        "timeout_s",
        "retries",
    )

    model: str = QUICK_MODEL  # a roster name, a hub id, a folder, openai:NAME or gemini:NAME
    revision: str | None = None
    convention: Convention | None = None  # needed for a model that the roster does not know
    adapter: str | None = None  # a folder of LoRA weights
    trust_remote_code: bool = False
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    batch_size: PositiveInt | None = None  # rows decoded, or requests in flight, at once
    base_url: str | None = None
    timeout_s: PositiveFloat = 300
    retries: NonNegativeInt = 4

    def model_settings(self) -> "ModelSettings":
        """These fields alone, from a method that inherits them."""
        return ModelSettings(**{name: getattr(self, name) for name in ModelSettings.model_fields})

    def identity(self) -> dict[str, object]:
        from stg.models.card import describe  # the card is built from these settings

        return super().identity() | {"model": describe(self.model_settings()).identity}
