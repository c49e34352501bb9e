"""Other tools on part of the sweep's prompts. docs/performance.md says how to set them up."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks.timing import Row, compared, complete, timed
from stg.data.video import read_frames
from stg.models.backend import open_backend
from stg.models.hub import checkpoint_folder
from stg.models.request import Message, Request
from stg.models.settings import QUICK_MODEL, ModelSettings


def peers(by_shots: Sequence[Sequence[Request]], stg_s: float) -> Iterator[Row]:
    count = len(by_shots[0])
    if url := os.environ.get("LLAMA_CPP_URL"):
        # Two queries on one video, each by rising shots: the order that suits its prefix cache.
        requests = [x[query] for query in (0, 1) for x in by_shots]
        settings = ModelSettings(
            model="openai:any", base_url=url, convention="xyxy-1000", batch_size=1
        )
        done: list[Any] = []
        seconds = timed(lambda: done.extend(complete(open_backend(settings), requests)))
        print("llama.cpp's prompt tokens:", [x.input_tokens for x in done])
        yield compared(
            "sweep-llama.cpp",
            "llama-server (10 of 120 prompts, scaled)",
            seconds * count / 2,
            stg_s,
        )
    if python := os.environ.get("LMMS_EVAL_PYTHON"):
        with tempfile.TemporaryDirectory() as folder:
            # Cost rises evenly with shots, so the middle count stands for all five.
            chats = [
                [_turn(x, Path(folder)) for x in request.messages] for request in by_shots[2][::12]
            ]
            script = Path(__file__).with_name("lmms_eval_side.py")
            command: list[Any] = [python, script, checkpoint_folder(QUICK_MODEL), json.dumps(chats)]
            each_s = float(subprocess.check_output(command, text=True).split()[-1]) / len(chats)
        total_s = each_s * count * len(by_shots)
        yield compared("sweep-lmms-eval", "lmms-eval (2 of 120 prompts, scaled)", total_s, stg_s)


def _turn(message: Message, folder: Path) -> dict[str, Any]:
    content = []
    for part in message.parts:
        if isinstance(part, str):
            content.append({"type": "text", "text": part})
            continue
        for time_s, picture in zip(
            part.times_s, read_frames(part.clip, part.times_s, part.size_wh), strict=True
        ):
            Image.fromarray(picture).save(path := folder / f"{len(list(folder.iterdir()))}.png")
            content += [
                {"type": "text", "text": f"Frame at {time_s:.1f} s:"},
                {"type": "image", "url": str(path)},
            ]
    return {"role": message.role, "content": content}
