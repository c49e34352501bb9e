"""A loaded checkpoint, and the few things that the engine asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from stg.data.digest import digest
from stg.data.errors import SetupError
from stg.models.card import describe
from stg.models.device import choose_device, choose_dtype, for_inference, quiet_transformers
from stg.models.families import Family
from stg.models.hub import checkpoint_folder
from stg.models.local.attention import ATTENTION_NAME
from stg.models.settings import ModelSettings


@dataclass
class Network:
    model: Any
    processor: Any
    family: Family
    encoder_key: str  # names the vision encoder in the feature cache

    def __post_init__(self) -> None:
        self.config = self.model.config.get_text_config()
        self.device, self.dtype = self.model.device, self.model.dtype
        self.decoder = self.model.get_decoder()
        self.tokenizer = self.processor.tokenizer
        # Features that Qwen3-VL adds in its first layers. Text has zeros there.
        levels = getattr(self.model.config.vision_config, "deepstack_visual_indexes", None) or ()
        self.extra_width = len(levels) * self.config.hidden_size * (not self.family.recurrent)
        stops = np.ravel([self.model.generation_config.eos_token_id]).tolist()
        self.stop_ids = sorted({*stops, self.tokenizer.eos_token_id} - {None})

    @cached_property
    def grammar_tokenizer(self) -> Any:
        import llguidance.hf

        return llguidance.hf.from_tokenizer(self.tokenizer, self.config.vocab_size, self.stop_ids)

    @property
    def slot_shape(self) -> tuple[int, int, int]:
        """Layers with keys and values, their heads, and each head's size."""
        config = self.config
        kinds = getattr(config, "layer_types", None) or [""] * config.num_hidden_layers
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        return sum(kind != "linear_attention" for kind in kinds), config.num_key_value_heads, size

    def embed(self, token_ids: Sequence[int]) -> Tensor:
        ids = torch.tensor(token_ids, dtype=torch.long, device=self.device)
        embeddings = self.model.get_input_embeddings()(ids)
        return torch.nn.functional.pad(embeddings, (0, self.extra_width))

    def hidden(self, embeddings: Tensor, positions: NDArray[np.int64], **extra: Any) -> Tensor:
        """(tokens, width) embeddings at (3, tokens) positions -> (tokens, hidden)."""
        inputs, *levels = embeddings.split(self.config.hidden_size, -1)
        if levels:
            everywhere = torch.ones(1, len(inputs), dtype=torch.bool, device=self.device)
            extra |= {"visual_pos_masks": everywhere, "deepstack_visual_embeds": levels}
        ids = torch.as_tensor(positions, device=self.device)[:, None]
        output = self.decoder(
            inputs_embeds=inputs[None],
            position_ids=ids if self.family.grid_positions else ids[0],
            use_cache=False,
            **extra,
        )
        return output.last_hidden_state[0]

    def logits(self, hidden: Tensor) -> Tensor:
        return self.model.get_output_embeddings()(hidden).float()


def load_network(settings: ModelSettings, trainable: bool = False) -> Network:
    card = describe(settings)
    assert card.family
    quiet_transformers()
    device = choose_device(settings.device)
    dtype = choose_dtype(settings.dtype, device)
    folder, trust = checkpoint_folder(card.entry.id, settings.revision), settings.trust_remote_code
    try:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=trust)
        model, report = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=dtype,
            device_map=device,
            trust_remote_code=trust,
            output_loading_info=True,
        )
    except (OSError, ValueError, torch.OutOfMemoryError) as error:
        raise SetupError(f"{card.entry.id} cannot be loaded: {error}") from error
    if missing := sorted(report["missing_keys"]):  # transformers would leave them random
        raise SetupError(f"{card.entry.id} lacks {len(missing)} weights, such as {missing[0]}.")
    if settings.adapter:
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, settings.adapter).merge_and_unload()
    key = digest(card.identity["revision"], str(dtype))
    return prepare(
        model if trainable else for_inference(model, device), processor, card.family, key
    )


def prepare(model: Any, processor: Any, family: Family, encoder_key: str) -> Network:
    network = Network(model, processor, family, encoder_key)
    if "sliding_attention" in (getattr(network.config, "layer_types", None) or ()):
        raise SetupError("The local engine does not run sliding-window attention.")
    network.decoder.config._attn_implementation = ATTENTION_NAME
    return network
