"""Turns messages into items (token ids and video units), each with its explicit positions."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stg.data.digest import digest, file_digest
from stg.data.errors import SetupError
from stg.data.video import frame_indices
from stg.models.families import Piece, marked_layout
from stg.models.hook import VideoTokens
from stg.models.local.network import Network
from stg.models.request import Message, VideoPart


@dataclass(frozen=True)
class Unit:
    """The frames that become one grid of tokens."""

    key: str  # of its features
    part: VideoPart
    video_index: int
    frame_index: int
    times_s: tuple[float, ...]
    grid_wh: tuple[int, int]
    time_offset: int  # of its temporal position, within an unbroken block of units


@dataclass(frozen=True)
class Learnt:
    """An embedding that is a parameter of the model, but of no token."""

    fetch: Callable[[Any], Tensor]


Item = int | Unit | Learnt


def token_count(item: Item) -> int:
    return math.prod(item.grid_wh) if isinstance(item, Unit) else 1


@dataclass(frozen=True)
class Prompt:
    items: list[Item]
    signature: list[int]  # per item; equal prefixes have equal embeddings and positions
    starts: NDArray[np.int64]  # (items + 1,) each item's first token
    positions: NDArray[np.int64]  # (3, tokens)

    @property
    def length(self) -> int:
        return int(self.starts[-1])

    @property
    def units(self) -> list[Unit]:
        return [item for item in self.items if isinstance(item, Unit)]


class PromptWriter:
    def __init__(self, network: Network) -> None:
        self.network, self.family = network, network.family
        added = network.tokenizer.added_tokens_decoder
        self._special = {token.content: id_ for id_, token in added.items() if token.special}
        longest_first = sorted(self._special, key=len, reverse=True)
        self._markup = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        self.encode_text = lru_cache(4096)(self._encode_text)

    def _encode_text(self, text: str) -> list[int]:
        """Token ids of plain text: whatever looks like a special token stays text."""
        return self.network.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True
        )

    def write(self, messages: Sequence[Message], open_turn: bool = True) -> Prompt:
        items = self._tokenise(list(self._expand(messages, open_turn)))
        signature = [_signature(item) for item in items]
        starts = np.cumsum([0, *map(token_count, items)])
        return Prompt(items, signature, starts, self._positions(items, int(starts[-1])))

    def _expand(self, messages: Sequence[Message], open_turn: bool) -> Iterator[str | Item]:
        """The chat template's output, with the texts and videos put in only after it has run."""
        parts = [part for message in messages for part in message.parts]
        texts = iter(part for part in parts if isinstance(part, str))
        videos = enumerate(part for part in parts if isinstance(part, VideoPart))
        stand_ins = {str: {"type": "text", "text": "\ue000"}, VideoPart: {"type": "video"}}
        chat = [
            {"role": x.role, "content": [stand_ins[type(p)] for p in x.parts]} for x in messages
        ]
        rendered = self.network.processor.apply_chat_template(
            chat, add_generation_prompt=open_turn, tokenize=False, enable_thinking=False
        )
        placeholder = self.family.placeholder
        for piece in re.split(f"(\ue000|{re.escape(placeholder)})", rendered):
            if piece == "\ue000":
                yield next(texts)
            elif piece == placeholder:
                yield from self._video(*next(videos))
            else:
                yield from self._resolve([piece])
        if next(texts, None) is not None or next(videos, None):
            raise SetupError("This checkpoint's chat template drops part of the prompt.")

    def _resolve(self, pieces: Sequence[Piece], units: Sequence[Unit] = ()) -> Iterator[str | Item]:
        for piece in pieces:
            if isinstance(piece, str):
                yield from (self._special.get(x, str(x)) for x in self._markup.split(piece) if x)
            else:
                yield units[piece] if isinstance(piece, int) else Learnt(piece)

    def _video(self, video_index: int, part: VideoPart) -> Iterator[str | Item]:
        per_unit, vision = self.family.frames_per_unit, self.network.model.config.vision_config
        times_s = part.times_s + part.times_s[-1:] * (-len(part.times_s) % per_unit)
        frames = frame_indices(part.clip, times_s).tolist()
        source = digest(
            self.network.encoder_key, file_digest(part.clip.path), part.size_wh, part.decoder
        )
        # LLaVA-OneVision pools an odd number of patches, rounding up.
        width, height = (round(side / self.family.token_px) for side in part.size_wh)
        ticks_per_s = 0 if part.time_marker else getattr(vision, "tokens_per_second", 0)
        units = [
            Unit(
                f"{source} {frames[i : i + per_unit]}",
                part,
                video_index,
                i,
                times_s[i : i + per_unit],
                (width, height),
                math.floor(round(times_s[i] - times_s[0], 1) * ticks_per_s + 1e-6),
            )
            for i in range(0, len(times_s), per_unit)
        ]
        told_s = [max(0.0, sum(unit.times_s) / per_unit - part.origin_s) for unit in units]
        if part.time_marker:
            return self._resolve(marked_layout(self.family, told_s, part.time_marker), units)
        return self._resolve(self.family.layout(told_s, max(0, times_s[-1] - part.origin_s)), units)

    def _tokenise(self, pieces: Sequence[str | Item]) -> list[Item]:
        items: list[Any] = []
        for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
            items += self.encode_text("".join(map(str, run))) if is_text else run  # noqa: B031
        return items

    def _positions(self, items: Sequence[Item], length: int) -> NDArray[np.int64]:
        if not self.family.grid_positions:
            return np.tile(np.arange(length), (3, 1))
        blocks, start = [], 0
        for is_video, run in groupby(items, lambda item: isinstance(item, Unit)):
            members: list[Any] = list(run)
            if is_video:
                grids = [np.indices((1, *unit.grid_wh[::-1])).reshape(3, -1) for unit in members]
                block = np.hstack(
                    [
                        np.add(g, [[u.time_offset], [0], [0]])
                        for g, u in zip(grids, members, strict=True)
                    ]
                )
            else:
                block = np.tile(np.arange(len(members)), (3, 1))
            blocks.append(start + block)
            start += int(block.max()) + 1
        return np.hstack(blocks)

    def embed(self, items: Sequence[Item], features: Mapping[str, Tensor]) -> Tensor:
        """(tokens, width)"""
        blocks = [self.network.embed([])]
        for is_text, run in groupby(items, lambda item: isinstance(item, int)):
            members: list[Any] = list(run)
            if is_text:
                blocks.append(self.network.embed(members))
                continue
            for item in members:
                is_unit = isinstance(item, Unit)
                blocks.append(
                    features[item.key] if is_unit else item.fetch(self.network.model)[None]
                )
        return torch.cat(blocks)

    def video_tokens(
        self, prompt: Prompt, features: Mapping[str, Tensor]
    ) -> tuple[NDArray[np.intp], VideoTokens]:
        """Where a prompt's video tokens stand in it, and what a hook may know of them."""
        units, counts = prompt.units, [token_count(unit) for unit in prompt.units]
        is_unit = [isinstance(item, Unit) for item in prompt.items]
        places = np.flatnonzero(np.repeat(is_unit, np.diff(prompt.starts)))
        regions = []
        for unit in units:
            corners = np.indices(unit.grid_wh[::-1]).reshape(2, -1)[::-1].T
            cell_wh = np.divide(unit.part.clip.size_wh, unit.grid_wh)
            regions.append(np.hstack([corners * cell_wh, (corners + 1) * cell_wh]))
        before, after = (
            self.embed(self._tokenise(list(self._resolve([x]))), {}) for x in self.family.wrap
        )
        return places, VideoTokens(
            _Gathered([features[unit.key] for unit in units]),
            prompt.positions[:, places],
            np.repeat([unit.video_index for unit in units], counts),
            np.repeat([unit.frame_index for unit in units], counts),
            np.repeat([np.mean(unit.times_s) for unit in units], counts),
            np.vstack(regions),
            (before, after),
        )


class _Gathered:
    """Picks rows of blocks laid end to end, without joining the blocks."""

    def __init__(self, blocks: Sequence[Tensor]) -> None:
        self._blocks, self._starts = blocks, np.cumsum([0, *map(len, blocks)])

    def __call__(self, indices: NDArray[np.intp]) -> Tensor:
        owners = np.searchsorted(self._starts, indices, "right") - 1
        rows = zip(owners.tolist(), (indices - self._starts[owners]).tolist(), strict=True)
        return torch.stack([self._blocks[owner][row] for owner, row in rows])


def _signature(item: Item) -> int:
    if isinstance(item, int):
        return item
    if isinstance(item, Learnt):
        return -id(item.fetch)
    return -int(digest(item.key, item.time_offset), 16)
