"""The key-value cache of a batch, and attention over it.

The cache is a row of lanes. A lane holds one tree of prompts, so a shared prefix is stored once,
and each slot belongs to one node of that tree. A token sees the earlier slots of its own node and
of that node's ancestors. Every step feeds the tokens of all rows as one packed sequence, so rows
can advance by different amounts and nothing is padded outside attention.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, DynamicCache

ATTENTION_NAME = "stg_lanes"
Ints = NDArray[np.int64]


class LaneCache:
    def __init__(
        self,
        slot_shape: tuple[int, int, int],
        capacity: int,
        node_lanes: Sequence[int],
        node_parents: Sequence[int],  # -1 at a root; a parent comes before its children
        like: Tensor,
    ) -> None:
        layers, heads, size = slot_shape
        self.node_lanes, lanes = np.array(node_lanes), max(node_lanes) + 1
        # Reserved once and never moved. Pages that no token reaches are never touched.
        self.keys, self.values = like.new_empty(2, layers, lanes, heads, capacity, size)
        self.used, self._cleared = np.zeros(lanes, int), 0
        self.owners = torch.zeros(lanes, capacity, dtype=torch.long, device=like.device)
        sees = np.eye(len(node_parents), dtype=bool)
        for node, parent in enumerate(node_parents):
            if parent >= 0:
                sees[node] |= sees[parent]
        self.sees = torch.as_tensor(sees, device=like.device)

    def append(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Give a slot to a token of each node, sorted by lane. Returns lanes and slots."""
        lanes = self.node_lanes[nodes]
        slots = self.used[lanes] + np.arange(len(lanes)) - np.searchsorted(lanes, lanes)
        self.used += np.bincount(lanes, minlength=len(self.used))
        if self.used.max() > self._cleared:  # masked garbage could still be NaN
            fresh = slice(self._cleared, int(self.used.max()) + 256)
            self.keys[..., fresh, :] = self.values[..., fresh, :] = 0
            self._cleared = fresh.stop
        return lanes, slots


@dataclass
class _Group:
    """Lanes that share one call of fused attention."""

    lanes: slice
    slots: slice | Tensor
    tokens: slice  # of the packed sequence
    places: Tensor | None  # (tokens,) in the padded (lanes × queries); None if nothing is padded
    mask: Tensor  # (lanes, 1, heads per key × queries, slots), additive
    watched_lanes: Tensor  # (watched,) within the group
    watched_queries: Tensor
    attention: Tensor  # (watched, slots), summed over layers


class Step:
    """One forward pass: where its tokens go in the cache, and what each may see."""

    def __init__(
        self,
        cache: LaneCache,
        nodes: Ints,
        heads_per_key: int,
        watched: Sequence[int],
        prefill: bool,
    ) -> None:
        self.cache, self._layer = cache, 0
        lanes, slots = cache.append(nodes)
        self.slots = slots
        self._index = torch.as_tensor(np.stack([lanes, slots, nodes]), device=cache.keys.device)
        cache.owners[self._index[0], self._index[1]] = self._index[2]
        # An accelerator wants one padded call; a CPU wants no padding.
        on_cpu = cache.keys.device.type == "cpu"
        starts = np.unique(lanes, return_index=True)[1].tolist() if on_cpu else [0]
        self._groups = [
            self._group(slice(start, stop), lanes[start:stop], heads_per_key, watched, prefill)
            for start, stop in zip(starts, [*starts[1:], len(lanes)], strict=True)
        ]

    def _group(
        self, tokens: slice, lanes: Ints, heads_per_key: int, watched: Sequence[int], prefill: bool
    ) -> _Group:
        cache, device = self.cache, self.cache.keys.device
        span, local = slice(int(lanes[0]), int(lanes[-1]) + 1), lanes - lanes[0]
        ranks = np.arange(len(lanes)) - np.searchsorted(lanes, lanes)
        count, queries, length = (
            int(local[-1]) + 1,
            int(ranks.max()) + 1,
            int(cache.used[span].max()),
        )
        places = torch.as_tensor(local * queries + ranks, device=device)
        padded = self._index.new_zeros(2, count * queries)
        padded[:, places] = self._index[1:, tokens]
        query_slots, query_nodes = padded.view(2, count, queries, 1)
        visible = cache.sees[query_nodes, cache.owners[span, None, :length]]
        visible &= torch.arange(length, device=device) <= query_slots  # (lanes, queries, slots)

        slots: slice | Tensor = slice(length)
        if prefill and len(needed := visible.any(1)[0].nonzero()[:, 0]) < 0.8 * length:
            slots, visible = needed, visible[..., needed]  # skip the other branches
        dtype = cache.keys.dtype
        mask = torch.where(visible, 0.0, torch.finfo(dtype).min).to(dtype)
        ours = [index - tokens.start for index in watched if tokens.start <= index < tokens.stop]
        return _Group(
            span,
            slots,
            tokens,
            None if count * queries == len(lanes) else places,
            mask.repeat(1, heads_per_key, 1)[:, None],
            torch.as_tensor(local[ours], device=device),
            torch.as_tensor(ranks[ours], device=device),
            torch.zeros(len(ours), mask.shape[-1], device=device),
        )

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """(tokens, heads, size) each -> the same. Called once per layer, in order."""
        keys, values = self.cache.keys[self._layer], self.cache.values[self._layer]
        self._layer += 1
        lanes, slots, _ = self._index
        keys[lanes, :, slots], values[lanes, :, slots] = key, value
        (_, heads, size), key_heads, outputs = query.shape, key.shape[1], []
        for group in self._groups:
            count, _, rows, _ = group.mask.shape
            queries, ours = rows * key_heads // heads, query[group.tokens]
            if group.places is not None:
                ours = ours.new_zeros(count * queries, heads, size).index_copy_(
                    0, group.places, ours
                )
            # Heads that share a key are folded into the query axis, so that keys are read once.
            folded = ours.view(count, queries, heads, size).transpose(1, 2)
            folded = folded.reshape(count, key_heads, rows, size)
            lane_keys, lane_values = (x[group.lanes][:, :, group.slots] for x in (keys, values))
            output = scaled_dot_product_attention(
                folded, lane_keys, lane_values, group.mask, scale=scale
            )
            output = output.reshape(count, heads, queries, size).transpose(1, 2).flatten(0, 1)
            outputs.append(output if group.places is None else output[group.places])
            if len(group.attention):
                group.attention += _attention_rows(group, folded, lane_keys, queries, scale)
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def watched_attention(self) -> list[Tensor]:
        """For each watched token, (slots,) of its lane, averaged over layers and heads."""
        return [row for group in self._groups for row in (group.attention / self._layer).cpu()]


def _attention_rows(
    group: _Group, folded: Tensor, keys: Tensor, queries: int, scale: float
) -> Tensor:
    """(watched, slots): single rows of the attention map, from queries and the cached keys."""
    lanes, ranks, count = group.watched_lanes, group.watched_queries, len(group.attention)
    picked = folded.unflatten(2, (-1, queries))[
        lanes, :, :, ranks
    ]  # (watched, keys' heads, share, size)
    # Queries go to their lanes, since taking keys to the queries would copy the cache.
    turn = torch.arange(count, device=lanes.device) - torch.searchsorted(lanes, lanes)
    by_lane = picked.new_zeros(len(keys), keys.shape[1], min(count, queries), *picked.shape[2:])
    by_lane[lanes, :, turn] = picked
    scores = (by_lane.flatten(2, 3) @ keys.mT).unflatten(2, by_lane.shape[2:4])[lanes, :, turn]
    scores = scores.float() * scale + group.mask[lanes, :, ranks][:, None]
    return scores.softmax(-1).mean((1, 2))


class RecurrentState(DynamicCache):
    """Holds the running state of linear-attention layers, and leaves keys to the lanes."""

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        return keys, values


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    scaling: float,
    lane_step: Step | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """transformers' attention interface: (1, heads, tokens, size) -> (1, tokens, heads, size)."""
    if lane_step is None:  # training, on one whole sequence
        output = scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling, enable_gqa=True
        )
        return output.transpose(1, 2), None
    query, key, value = (x[0].transpose(0, 1) for x in (query, key, value))
    return lane_step.attend(query, key, value, scaling)[None], None


AttentionInterface.register(ATTENTION_NAME, _attention)
