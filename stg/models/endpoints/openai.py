"""OpenAI, and servers that follow its API (vLLM, SGLang). Frames go as timestamped images."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import openai
from PIL import Image

from stg.data.errors import SetupError
from stg.data.video import read_frames
from stg.models.card import ModelCard
from stg.models.endpoints.base import Endpoint, HttpFault
from stg.models.request import Completion, Message, Request
from stg.models.settings import ModelSettings

_UNLISTED_LOGPROB = -30.0


class OpenAIBackend(Endpoint):
    key_variable = "OPENAI_API_KEY"

    def __init__(self, settings: ModelSettings, card: ModelCard) -> None:
        super().__init__(settings, card)
        self._client = openai.OpenAI(
            api_key=self._key or "none",
            base_url=settings.base_url,
            timeout=settings.timeout_s,
            max_retries=0,
        )

    def send(self, request: Request) -> Completion:
        limit = request.max_new_tokens + request.reasoning_tokens
        # OpenAI's reasoning models refuse max_tokens, count hidden tokens against the limit, and
        # take no temperature. Other servers all know max_tokens.
        hosted = self._client.base_url.host == "api.openai.com"
        options: dict[str, Any] = {"temperature": request.temperature, "max_tokens": limit}
        if hosted:
            options = {"temperature": request.temperature} if request.temperature else {}
        if request.choices:
            options |= {"logprobs": True, "top_logprobs": 20}
        messages: Any = [{"role": x.role, "content": _content(x)} for x in request.messages]
        try:
            response = self._client.chat.completions.create(
                model=self.model, messages=messages, seed=request.seed, **options
            )
        except openai.APIStatusError as error:
            raise HttpFault(str(error), error.status_code, error.response.headers) from None
        except openai.APIConnectionError as error:
            raise HttpFault(str(error), None) from None
        choice, usage = response.choices[0], response.usage
        refused = choice.message.refusal or choice.finish_reason == "content_filter"
        return Completion(
            text=choice.message.content or "",
            seconds=0,
            input_tokens=usage.prompt_tokens if usage else 0,
            output_tokens=usage.completion_tokens if usage else 0,
            finish="refusal"
            if refused
            else "length"
            if choice.finish_reason == "length"
            else "stop",
            choice_logits=_choice_logits(request, choice.logprobs),
            details={"served_model": response.model},
        )


def _content(message: Message) -> Any:
    if message.role == "assistant":
        return "".join(map(str, message.parts))
    return list(_parts(message))


def _parts(message: Message) -> Iterator[dict[str, Any]]:
    for part in message.parts:
        if isinstance(part, str):
            yield {"type": "text", "text": part}
            continue
        pictures = read_frames(part.clip, part.times_s, part.size_wh, part.decoder)
        for time_s, picture in zip(part.times_s, pictures, strict=True):
            Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=85)
            url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
            label = (part.time_marker or "Frame at {:.1f} s:").format(
                max(0, time_s - part.origin_s)
            )
            yield {"type": "text", "text": label}
            yield {"type": "image_url", "image_url": {"url": url}}


def _choice_logits(request: Request, logprobs: Any) -> tuple[float, ...]:
    if not request.choices:
        return ()
    if not (logprobs and logprobs.content):
        raise SetupError("This server returns no log-probabilities, which probe needs.")
    listed = {entry.token: entry.logprob for entry in logprobs.content[0].top_logprobs}
    return tuple(listed.get(choice, _UNLISTED_LOGPROB) for choice in request.choices)
