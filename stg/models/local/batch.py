"""The decoding loop: one batch of lanes, from prefill to each row's last token."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from stg.models.local.attention import LaneCache, RecurrentState, Step
from stg.models.local.plan import Lane, Node, grow_tree
from stg.models.local.prompt import PromptWriter
from stg.models.local.row import Feed, Row

_PREFILL_TOKENS = {"cpu": 512, "other": 4096}
# cuDNN's attention compiles a kernel for each new shape, and every step has one.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Batch:
    def __init__(
        self, lanes: Sequence[Lane], writer: PromptWriter, features: Mapping[str, Tensor]
    ) -> None:
        self.network = network = writer.network
        self._writer, self._features = writer, features
        self._nodes: list[Node] = []
        self._lane_nodes: list[range] = []
        leaves = []
        for lane in lanes:
            first = len(self._nodes)
            leaves += list(grow_tree(lane.jobs, self._nodes))
            self._lane_nodes.append(range(first, len(self._nodes)))
        # Each row writes to a node of its own, below the end of its prompt.
        self.rows = [Row(job, len(self._nodes) + i, writer) for i, (job, _) in enumerate(leaves)]
        self._leaves = [leaf for _, leaf in leaves]
        node_lanes = [lane for lane, nodes in enumerate(self._lane_nodes) for _ in nodes]
        self._cache = LaneCache(
            network.slot_shape,
            max(lane.capacity for lane in lanes),
            node_lanes + [node_lanes[leaf] for leaf in self._leaves],
            [node.parent for node in self._nodes] + self._leaves,
            like=network.embed([]),
        )
        self._state = RecurrentState(config=network.config) if network.family.recurrent else None

    @torch.inference_mode()
    def run(self) -> Iterator[Row]:
        """Yields each row as it ends."""
        rows, attention = self.rows, [None] * len(self.rows)
        ends = {node: x for nodes in self._lane_nodes for node, x in self._prefill(nodes).items()}
        hidden = torch.stack([ends[leaf] for leaf in self._leaves])
        started_s = time.perf_counter()
        while True:
            logits = self.network.logits(hidden)  # (rows, vocabulary)
            feeds = list(map(Row.advance, rows, logits, logits.argmax(-1).tolist(), attention))
            share_s = (time.perf_counter() - started_s) / len(rows)
            for row, feed in zip(rows, feeds, strict=True):
                row.seconds += share_s
                if feed is None:
                    yield row
            going = [(row, feed) for row, feed in zip(rows, feeds, strict=True) if feed]
            if not going:
                return
            started_s, rows = time.perf_counter(), [row for row, _ in going]
            hidden, attention = self._decode(rows, [feed for _, feed in going])  # type: ignore[assignment]

    def _forward(
        self,
        embeddings: Tensor,
        positions: NDArray[np.int64],
        nodes: NDArray[np.int64],
        watched: Sequence[int] = (),
        prefill: bool = False,
    ) -> tuple[Tensor, Step]:
        config = self.network.config
        heads_per_key = config.num_attention_heads // config.num_key_value_heads
        step = Step(self._cache, nodes, heads_per_key, watched, prefill)
        with sdpa_kernel(_KERNELS):
            return self.network.hidden(
                embeddings, positions, lane_step=step, cache=self._state
            ), step

    def _prefill(self, ids: range) -> dict[int, Tensor]:
        """Feed one lane's tree. Returns the hidden state at the end of each node."""
        started_s = time.perf_counter()
        spans = [(x.jobs[0].prompt, x.start, x.stop) for x in self._nodes[ids.start : ids.stop]]
        embeddings = self._writer.embed(
            [x for p, a, b in spans for x in p.items[a:b]], self._features
        )
        blocks = [p.positions[:, p.starts[a] : p.starts[b]] for p, a, b in spans]
        counts = [block.shape[1] for block in blocks]
        positions, owners, lasts = np.hstack(blocks), np.repeat(ids, counts), np.cumsum(counts) - 1
        size = _PREFILL_TOKENS["cpu" if self.network.device.type == "cpu" else "other"]
        ends: list[Any] = []
        for start in range(0, len(owners), size):
            chunk = slice(start, start + size)
            hidden, _ = self._forward(
                embeddings[chunk], positions[:, chunk], owners[chunk], prefill=True
            )
            ends += hidden[lasts[(lasts >= chunk.start) & (lasts < chunk.stop)] - start]

        sees = self._cache.sees.cpu().numpy()  # also waits for an accelerator
        rows = [row for row, leaf in zip(self.rows, self._leaves, strict=True) if leaf in ids]
        for row in rows:
            if row.request.hook and row.job.prompt.units:
                places, video = self._writer.video_tokens(row.job.prompt, self._features)
                row.video_slots = np.flatnonzero(sees[row.node, owners])[places]
                row.hook = row.request.hook.start(video, row.request.seed)
        token_s = (time.perf_counter() - started_s) / sum(row.job.prompt.length for row in rows)
        for row in rows:
            row.seconds += token_s * row.job.prompt.length
        return dict(zip(ids, ends, strict=True))

    def _decode(
        self, rows: Sequence[Row], feeds: Sequence[Feed]
    ) -> tuple[Tensor, list[Tensor | None]]:
        """One step. Returns each row's last hidden state, and its attention row if watched."""
        counts = [len(feed.content) for feed in feeds]
        lasts = np.cumsum(counts) - 1
        ids = [
            x
            for f in feeds
            for x in (f.content if isinstance(f.content, list) else [0] * len(f.content))
        ]
        embeddings = self.network.embed(ids)
        for feed, last in zip(feeds, lasts, strict=True):
            if isinstance(feed.content, Tensor):
                embeddings[last + 1 - len(feed.content) : last + 1] = feed.content
        hidden, step = self._forward(
            embeddings,
            np.hstack([feed.positions for feed in feeds]),
            np.repeat([row.node for row in rows], counts),
            [int(last) for feed, last in zip(feeds, lasts, strict=True) if feed.watched],
        )
        attention = iter(step.watched_attention() if any(feed.watched for feed in feeds) else ())
        return hidden[lasts], [next(attention) if feed.watched else None for feed in feeds]
