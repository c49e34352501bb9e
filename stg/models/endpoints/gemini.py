"""Gemini's native API. The chosen frames go inline, as a silent video at their true times."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types

from stg.data.errors import InputError, SetupError
from stg.data.video import read_frames, write_mp4
from stg.models.card import ModelCard
from stg.models.endpoints.base import Endpoint, HttpFault
from stg.models.request import Completion, Request, VideoPart
from stg.models.settings import ModelSettings

_MAX_FPS = 24
_MAX_INLINE_BYTES = 70 * 10**6  # base64 makes this a request of just under 100 MB
_FINISHES: dict[Any, Any] = {
    types.FinishReason.STOP: "stop",
    types.FinishReason.MAX_TOKENS: "length",
}


class GeminiBackend(Endpoint):
    key_variable = "GEMINI_API_KEY"

    def __init__(self, settings: ModelSettings, card: ModelCard) -> None:
        super().__init__(settings, card)
        options = types.HttpOptions(
            base_url=settings.base_url, timeout=int(settings.timeout_s * 1000)
        )
        self._client = genai.Client(
            api_key=self._key or "none", vertexai=False, http_options=options
        )

    def send(self, request: Request) -> Completion:
        if request.choices:
            raise SetupError(
                "probe needs log-probabilities. Use a local model or an OpenAI server."
            )
        contents: Any = [
            types.Content(
                role="user" if message.role == "user" else "model",
                parts=[x for part in message.parts for x in _parts(part)],
            )
            for message in request.messages
        ]
        size = sum(
            len(x.inline_data.data) for turn in contents for x in turn.parts if x.inline_data
        )
        if size > _MAX_INLINE_BYTES:
            raise InputError(
                f"The videos take {size / 1e6:.0f} MB. Lower long_side, frames or shots."
            )
        # No token limit is sent, because hidden thinking would count against it.
        config = types.GenerateContentConfig(
            temperature=request.temperature or None, seed=request.seed
        )
        try:
            response = self._client.models.generate_content(
                model=self.model, contents=contents, config=config
            )
        except errors.APIError as error:
            raise HttpFault(
                str(error), error.code, getattr(error.response, "headers", None)
            ) from None
        except httpx2.TransportError as error:
            raise HttpFault(repr(error), None) from None
        reason = response.candidates[0].finish_reason if response.candidates else None
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        return Completion(
            text=response.text or "",
            seconds=0,
            input_tokens=usage.prompt_token_count or 0,
            output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
            finish=_FINISHES.get(reason, "refusal"),
            details={"served_model": response.model_version},
        )


def _parts(part: str | VideoPart) -> Iterator[types.Part]:
    if isinstance(part, str):
        yield types.Part(text=part)
        return
    times_s = [max(0, time_s - part.origin_s) for time_s in part.times_s]
    fps = min(_MAX_FPS, (len(times_s) - 1) / (times_s[-1] - times_s[0]) if len(times_s) > 1 else 1)
    pictures = read_frames(part.clip, part.times_s, part.size_wh, part.decoder)
    with tempfile.TemporaryDirectory() as folder:
        write_mp4(path := Path(folder, "clip.mp4"), zip(times_s, pictures, strict=True), fps)
        video = types.Blob(data=path.read_bytes(), mime_type="video/mp4")
    yield types.Part(inline_data=video, video_metadata=types.VideoMetadata(fps=fps))
    if part.time_marker:  # text cannot go between the frames of one video
        yield types.Part(text="Frames: " + "".join(map(part.time_marker.format, times_s)))
