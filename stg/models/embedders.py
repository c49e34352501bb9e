"""Frozen encoders of text and pictures. Torch is imported only when one has to run."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stg.data.cache import feature_cache
from stg.data.decode import Picture
from stg.data.digest import digest
from stg.data.errors import SetupError
from stg.data.files import read_json
from stg.models.hub import checkpoint_folder, config_path, revision_of

TEXT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
BACKBONE = "facebook/dinov2-small"
Vectors = NDArray[np.float32]
_PIXELS_PER_CALL = {"cpu": 2**19, "other": 2**23}


def embed_texts(model: str, texts: Sequence[str]) -> Vectors:
    """(texts, size), of unit length."""

    def compute(missing: list[int]) -> Iterator[Vectors]:
        # One at a time, so that a vector does not depend on its batch.
        return (_sentence_model(model).encode(texts[i], normalize_embeddings=True) for i in missing)

    revision = revision_of(model)
    return np.stack(feature_cache().fetch([digest(revision, text) for text in texts], compute))


@cache
def _sentence_model(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    from stg.models.device import quiet_transformers

    quiet_transformers()
    return SentenceTransformer(str(checkpoint_folder(model)), device="cpu")


class Backbone:
    """A vision transformer with square patches, such as DINOv2."""

    def __init__(self, model: str, device: str = "auto", depth: int | None = None) -> None:
        self._depth = depth  # layers to run
        self._name, self._device, self.revision = model, device, revision_of(model)
        patch_px = read_json(config_path(model)).get("patch_size")
        if not isinstance(patch_px, int):
            raise SetupError(f"{model} is not a plain vision transformer. Use one like {BACKBONE}.")
        self.patch_px = patch_px

    def tokens(self, pictures: Iterable[Picture]) -> Iterator[tuple[Vectors, Vectors]]:
        """For each picture, all of one size: its class token and patches (rows, columns, size)."""
        import torch

        model, mean, std = _vision_model(self._name, self._device, self._depth)
        budget, stream = _PIXELS_PER_CALL["cpu" if mean.is_cpu else "other"], iter(pictures)
        for first in stream:
            height, width, _ = first.shape
            batch = np.stack([first, *islice(stream, budget // (height * width))])
            pixels = (torch.from_numpy(batch).to(mean.device) / 255 - mean) / std
            with torch.inference_mode():
                tokens = model(pixels.permute(0, 3, 1, 2)).last_hidden_state.cpu().numpy()
            rows, columns = height // self.patch_px, width // self.patch_px
            yield from ((x[0], x[-rows * columns :].reshape(rows, columns, -1)) for x in tokens)


@cache
def _vision_model(name: str, device_name: str, depth: int | None) -> tuple[Any, Any, Any]:
    import torch
    from transformers import AutoModel

    from stg.models.device import choose_device, for_inference, quiet_transformers

    quiet_transformers()
    folder, device = checkpoint_folder(name), choose_device(device_name)
    scaling = read_json(folder / "preprocessor_config.json")
    mean, std = (torch.tensor(scaling[key], device=device) for key in ("image_mean", "image_std"))
    layers = read_json(folder / "config.json")["num_hidden_layers"]
    model = AutoModel.from_pretrained(
        folder, dtype=torch.float32, num_hidden_layers=min(layers, depth or layers)
    )
    return for_inference(model, device, rough=True), mean, std
