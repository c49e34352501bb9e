"""Runs in lmms-eval's own environment, and prints the seconds that its chat model takes."""

import json
import sys
import time
from types import SimpleNamespace

from lmms_eval.models.chat.huggingface import Huggingface
from PIL import Image
from transformers import AutoModelForImageTextToText

if __name__ == "__main__":
    chats = json.loads(sys.argv[2])
    model = Huggingface(sys.argv[1], device="cpu", device_map="cpu", attn_implementation="sdpa")
    # It loads this family without its language head.
    model._model = AutoModelForImageTextToText.from_pretrained(sys.argv[1], dtype="float32").eval()
    processor, model.task_dict = model.processor, {"sweep": {"test": chats}}
    processor.image_processor.do_image_splitting = False  # else each frame becomes 17 tiles
    # torchvision's PNG reader fails beside lmms-eval's libraries.
    fetch = processor.image_processor.fetch_images
    processor.image_processor.fetch_images = lambda x: (
        Image.open(x) if isinstance(x, str) else fetch(x)
    )
    # It passes empty lists for the media that a prompt lacks, which this processor refuses.
    model.processor = type("Processor", (), {
        "__call__": lambda _, **x: processor(**{k: v for k, v in x.items() if v}),
        "__getattr__": lambda _, name: getattr(processor, name),
    })()  # fmt: skip
    options = {"max_new_tokens": 32}
    requests = [
        SimpleNamespace(args=("", list, options, i, "sweep", "test")) for i in range(len(chats))
    ]
    started_s = time.perf_counter()
    model.generate_until(requests)
    print(time.perf_counter() - started_s)
