"""LoRA training on the engine's own prompts, embeddings and positions."""

from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from tqdm import tqdm

from stg.models.local.network import Network
from stg.models.local.prompt import PromptWriter
from stg.models.local.vision import VideoFeatures
from stg.models.request import Message

Conversation = Sequence[Message]  # ends with the assistant's answer
_TARGETS = r".*(language_model|text_model)\..*\.(q|k|v|o|gate|up|down)_proj"


def answer_loss(writer: PromptWriter, conversation: Conversation) -> Tensor:
    """Mean cross-entropy of the last answer's tokens, up to the end of the turn."""
    network = writer.network
    asked, whole = writer.write(conversation[:-1]), writer.write(conversation, open_turn=False)
    answer = [
        x
        for x in whole.items[len(commonprefix([asked.signature, whole.signature])) :]
        if isinstance(x, int)
    ]
    stop = next((i for i, token in enumerate(answer) if token in network.stop_ids), len(answer) - 1)
    first = whole.length - len(answer)
    vision = VideoFeatures(network, whole.units)
    features = vision.fetch(whole.units)
    vision.close()
    hidden = network.hidden(writer.embed(whole.items, features), whole.positions)
    targets = torch.tensor(answer[: stop + 1], device=network.device)
    return torch.nn.functional.cross_entropy(
        network.logits(hidden[first - 1 : first + stop]), targets
    )


def train_adapter(
    network: Network,
    conversations: Sequence[Conversation],
    folder: Path,
    *,
    rank: int,
    epochs: int,
    learning_rate: float,
    seed: int,
) -> None:
    """The vision encoder stays frozen, so its cached features serve every epoch."""
    torch.manual_seed(seed)
    writer, rng = PromptWriter(network), np.random.default_rng(seed)
    model = get_peft_model(
        network.model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=_TARGETS)
    )
    if network.device.type == "cuda":  # activations of a long video would not fit
        network.decoder.gradient_checkpointing_enable({"use_reentrant": False})
        network.decoder.train()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    order = np.concatenate([rng.permutation(len(conversations)) for _ in range(epochs)])
    optimiser = torch.optim.AdamW(weights, learning_rate, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(order))
    for index in tqdm(order, "training", leave=False):
        answer_loss(writer, conversations[index]).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.save_pretrained(folder, save_embedding_layers=False)
