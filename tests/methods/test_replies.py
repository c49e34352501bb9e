import json
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stg import Interval, Prediction, Sample, Tube
from stg.data.records import to_record
from stg.data.types import ENTITIES, TASKS, ActionTruth, EntityTruth, TubeTruth
from stg.methods.dialect import Dialect
from stg.methods.questions import Question
from stg.methods.replies import MAX_REPLY_CHARS, read_reply
from stg.metrics.score import SCORE_COLUMNS, score_samples
from stg.models.settings import Convention
from tests.helpers import query_of

DIALECT = Dialect.of("xyxy-1000", (1000, 1000), (500, 500))
ROW = '{"time": 2, "bbox": [10, 20, 30, 40]}'
LATER = ROW.replace('"time": 2', '"time": 3')


def read(task, reply):
    return read_reply(reply, query_of(task), DIALECT)


@pytest.mark.parametrize(
    "reply",
    [
        '{"start": 5, "end": 75.5}',
        "```json\n[5, 75.5]\n```",
        "It happens from 5 seconds to 75.5 seconds.",
        "0:05 - 1:15.5",
        "{'start': '5s', 'end': '01:15.5'}",
        "<think>Maybe 1 to 2? No.</think>[5, 75.5]",
        'At 1 to 2 s nothing moves.\nAnswer: {"start": 5, "end": 75.5}',
    ],
)
def test_intervals(reply):
    assert read("tvg", reply).interval == (5, 75.5)


@pytest.mark.parametrize(
    "reply",
    [
        f"[{ROW}, {LATER}]",
        f"Sure!\n```json\n[{ROW},\n{LATER},]\n```",
        f"[{ROW}, {LATER}]".replace('"', "'"),
        f'[{ROW}, {LATER}, {{"time": 4, "bbox": [10, 2',
        f"[{ROW[:-1]}, {LATER[1:]}]",  # a key is repeated, since two braces are lost
        f"[{ROW[:-1]}, {LATER}]",
        f'[{ROW}, {{"time": 9, "bbox": [1, 2, 3]}}, {LATER}]',
    ],
)
def test_sound_rows_are_kept(reply):
    tube = read("stvg", reply).tube
    assert tube.times_s.tolist() == [2, 3]
    assert tube.boxes_xyxy.tolist() == [[10, 20, 30, 40]] * 2


@pytest.mark.parametrize("task", ["tvg", "stvg"])
def test_nothing_found_is_not_unreadable(task):
    assert read(task, "[]") == Prediction()
    assert read(task, "A nice video of a dog.") is None
    assert read(task, "") is None


def test_a_reply_past_the_limit_is_unreadable():
    assert read("tvg", "[1, 2]" + " " * MAX_REPLY_CHARS + ".") is None


PIECES = [
    *'[]{}",:-. \n',
    "time",
    "bbox",
    "1",
    "99e999",
    "NaN",
    "null",
    "```",
    "Answer:",
    "to",
    ROW,
]


@given(st.sampled_from(TASKS), st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40))
def test_any_text_reads_as_finite_numbers_or_not_at_all(task, pieces):
    if found := read(task, "".join(pieces)):
        json.dumps(to_record(found), allow_nan=False)


@pytest.mark.parametrize("task", ["tvg", "stvg", "pgr"])
def test_deep_nesting_is_unreadable(task):
    assert read(task, '[{"a":' * 20_000) is None


def sample_of(task, size_wh, box):
    window = Interval(2, 5)
    query = query_of(task, size_wh, 20, window=window if task == "svg" else None)
    if task == "tgr":
        query = replace(query, options=("sit down", "stand up"))
        return Sample(query, ActionTruth("stand up", 3.0, ("stand up",)), "v")
    if task in ENTITIES:
        return Sample(
            query, EntityTruth((window,), {x: np.array([box]) for x in ENTITIES[task]}), "v"
        )
    return Sample(query, TubeTruth(window, Tube.of([2, 3, 4, 5], [box] * 4)), "v")


def round_trip(sample, convention):
    query = sample.query
    shown_wh = tuple(side // 2 for side in query.clip.size_wh)
    origin_s = query.window.start_s if query.window else 0
    dialect = Dialect.of(convention, query.clip.size_wh, shown_wh, origin_s)
    return read_reply(Question(query, dialect, 20).answer(sample.truth), query, dialect)


@pytest.mark.parametrize("size_wh", [(1000, 500), (500, 1000)])
@pytest.mark.parametrize("convention", get_args(Convention))
@pytest.mark.parametrize("task", TASKS)
def test_a_demonstration_read_back_scores_one(task, convention, size_wh):
    sample = sample_of(task, size_wh, [100.0, 50, 400, 300])
    protocol = "anyground" if isinstance(sample.truth, TubeTruth) else "knowshow"
    table = score_samples([sample], {"q": round_trip(sample, convention)}, protocol)
    assert table[SCORE_COLUMNS[task]][0] == pytest.approx(1)


@given(
    st.sampled_from(get_args(Convention)),
    st.tuples(st.integers(200, 2000), st.integers(200, 2000)),
    st.tuples(st.floats(0, 0.5), st.floats(0, 0.5), st.floats(0.6, 1), st.floats(0.6, 1)),
)
def test_any_box_comes_back_within_the_conventions_rounding(convention, size_wh, shares):
    box = np.multiply(shares, size_wh * 2)
    found = round_trip(sample_of("stvg", size_wh, box), convention)
    assert np.abs(found.tube.boxes_xyxy - box).max() <= 1.02
