"""The stock transformers loop: decode, process and `generate`, afresh for every request."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from num2words import num2words
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.models.smolvlm import processing_smolvlm as smolvlm

from stg.data.video import read_frames
from stg.models.request import Request, VideoPart


class Stock:
    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor = model, processor
        processor.tokenizer.padding_side = "left"

    @classmethod
    def load(cls, folder: Path, attention: str | dict[str, str] = "sdpa") -> "Stock":
        model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=torch.float32, attn_implementation=attention
        )
        return cls(model.eval(), AutoProcessor.from_pretrained(folder))

    def inputs(self, requests: Sequence[Request]) -> Any:
        """The stock processor's output, for the same pixels and times as stg shows."""
        texts, parts = [], []
        for request in requests:
            chat = [
                {
                    "role": message.role,
                    "content": [
                        {"type": "text", "text": x} if isinstance(x, str) else {"type": "video"}
                        for x in message.parts
                    ],
                }
                for message in request.messages
            ]
            texts.append(
                self.processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
            )
            parts.append([x for m in request.messages for x in m.parts if isinstance(x, VideoPart)])
        frames = [
            [np.stack(list(read_frames(x.clip, x.times_s, x.size_wh))) for x in row]
            for row in parts
        ]
        if self.model.config.model_type == "smolvlm":
            inputs = self._smolvlm_inputs(texts, parts, frames)
        else:
            inputs = self.processor(
                text=texts,
                videos=[video for row in frames for video in row],
                video_metadata=[_metadata(part) for row in parts for part in row],
                do_resize=False,
                do_sample_frames=False,
                padding=True,
                return_tensors="pt",
            )
        return inputs.to(self.model.device)

    def _smolvlm_inputs(
        self, texts: list[str], parts: list[list[VideoPart]], frames: list[Any]
    ) -> Any:
        """Frames go in as images, since the video path would cut their times to whole seconds."""
        for row, videos in enumerate(parts):
            for part in videos:
                times_s = [max(0, time_s - part.origin_s) for time_s in part.times_s]
                text = smolvlm.DEFAULT_VIDEO_INTRO.format(
                    frame_count=num2words(len(times_s)),
                    video_duration=timedelta(seconds=int(times_s[-1])),
                )
                for time_s in times_s:
                    text += f"\nFrame from {int(time_s // 60):02d}:{time_s % 60:04.1f}:<image>"
                texts[row] = texts[row].replace("<video>", text + smolvlm.DEFAULT_MEDIA_OUTTRO, 1)
        side = parts[0][0].size_wh[0]
        self.processor.image_seq_len = (side // 64) ** 2
        return self.processor(
            text=texts,
            images=[[frame for video in row for frame in video] for row in frames],
            do_resize=False,
            do_image_splitting=False,
            max_image_size={"longest_edge": side},
            padding=True,
            return_tensors="pt",
        )

    @torch.inference_mode()
    def generate(self, requests: Sequence[Request], stop: bool = True, **options: Any) -> Any:
        """Greedy decoding of one batch. Without `stop`, every row takes all its new tokens."""
        inputs = self.inputs(requests)
        output = self.model.generate(
            **inputs,
            max_new_tokens=requests[0].max_new_tokens,
            do_sample=False,
            use_cache=True,
            return_dict_in_generate=True,
            **({} if stop else {"eos_token_id": []}),
            **options,
        )
        new = output.sequences[:, inputs["input_ids"].shape[1] :]
        return self.processor.batch_decode(new, skip_special_tokens=True), output


def _metadata(part: VideoPart) -> dict[str, Any]:
    """Frame times as indices of a 1,000 fps video, whose length gives the sampling rate."""
    indices = [round((time_s - part.origin_s) * 1000) for time_s in part.times_s]
    step = (indices[-1] - indices[0]) / (len(indices) - 1) if len(indices) > 1 else 1000
    return {"fps": 1000, "frames_indices": indices, "total_num_frames": round(step * len(indices))}
