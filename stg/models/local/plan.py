"""Arranges requests into lanes that share prefixes, and lanes into batches that fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os.path import commonprefix

from stg.models.local.prompt import Prompt
from stg.models.request import Request

# Each row's attention passes over its whole lane, so lanes stay near the size of one prompt.
_ROWS_PER_LANE, _LANE_TO_PROMPT, _LANE_SLACK = 16, 3, 1024


@dataclass(frozen=True)
class Job:
    index: int
    request: Request
    prompt: Prompt
    room: int  # slots for what is generated or inserted


@dataclass
class Lane:
    jobs: list[Job] = field(default_factory=list)  # sorted by signature
    prompt_slots: int = 0

    @property
    def capacity(self) -> int:
        return self.prompt_slots + sum(job.room for job in self.jobs)


@dataclass(frozen=True)
class Node:
    """Items `start` to `stop` of every prompt below it in the tree."""

    parent: int
    jobs: Sequence[Job]
    start: int
    stop: int


def _shared_items(a: Job, b: Job) -> int:
    return len(commonprefix([a.prompt.signature, b.prompt.signature]))


def plan_batches(jobs: Sequence[Job], max_rows: int, max_slots: int) -> list[list[Lane]]:
    lanes: list[Lane] = []
    for job in sorted(jobs, key=lambda job: job.prompt.signature):
        length, lane = job.prompt.length, lanes[-1] if lanes else Lane()
        shared = int(job.prompt.starts[_shared_items(lane.jobs[-1], job)]) if lanes else 0
        longest = max([length, *(other.prompt.length for other in lane.jobs)])
        if (
            shared < length / 8
            or len(lane.jobs) >= min(_ROWS_PER_LANE, max_rows)
            or lane.prompt_slots + length - shared > _LANE_TO_PROMPT * longest + _LANE_SLACK
            or lane.capacity + length - shared + job.room > max_slots
        ):
            lanes.append(lane := Lane())
            shared = 0
        lane.jobs.append(job)
        lane.prompt_slots += length - shared

    batches: list[list[Lane]] = []
    # Every lane of a batch is as long as the longest, so similar ones go together.
    for lane in sorted(lanes, key=lambda lane: lane.capacity.bit_length()):
        joined = [*batches[-1], lane] if batches else []
        rows = sum(len(member.jobs) for member in joined)
        if (
            joined
            and rows <= max_rows
            and len(joined) * max(x.capacity for x in joined) <= max_slots
        ):
            batches[-1] = joined
        else:
            batches.append([lane])
    return batches


def grow_tree(
    jobs: Sequence[Job], nodes: list[Node], parent: int = -1, start: int = 0
) -> Iterator[tuple[Job, int]]:
    """Append the prefix tree of sorted jobs to `nodes`, and yield each job with its last node."""
    for following, members in groupby(jobs, lambda job: job.prompt.signature[start : start + 1]):
        group = list(members)
        if not following:
            yield from ((job, parent) for job in group)
            continue
        nodes.append(Node(parent, group, start, stop := _shared_items(group[0], group[-1])))
        yield from grow_tree(group, nodes, len(nodes) - 1, stop)
