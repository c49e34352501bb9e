import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stg
from stg import Interval, Prediction, Sample, Tube
from stg.data.types import KNOWSHOW_TASKS, TubeTruth
from stg.metrics.intervals import mean_with_interval
from stg.metrics.score import HEADLINES, score_samples
from tests.helpers import query_of

corners = st.tuples(*[st.integers(0, 400)] * 2, *[st.integers(500, 1000)] * 2)


@st.composite
def events(draw):
    start_s, boxes = draw(st.integers(0, 10)), draw(st.lists(corners, min_size=2, max_size=6))
    times_s = start_s + np.arange(len(boxes))
    return Interval(start_s, times_s[-1]), Tube.of(times_s, boxes)


def scores(truth, guess, protocol, task="stvg"):
    query = query_of(task, window=truth[0] if task == "svg" else None)
    table = score_samples(
        [Sample(query, TubeTruth(*truth), "v")], {"q": Prediction(*guess)}, protocol
    )
    return table.filter(items=["tiou", "siou", "viou"]).iloc[0]


@given(events(), events(), st.sampled_from(["anyground", "anyground-official", "clips"]))
def test_scores_are_shares_and_the_truth_is_best(truth, guess, protocol):
    assert scores(truth, guess, protocol).between(0, 1 + 1e-12).all()
    assert np.allclose(scores(truth, truth, protocol), 1)


@given(events(), events(), st.sampled_from(["anyground", "clips"]))
def test_a_later_clock_changes_no_score(truth, guess, protocol):
    def later(event):
        return Interval(*np.add(event[0], 7)), Tube(event[1].times_s + 7, event[1].boxes_xyxy)

    assert np.allclose(scores(truth, guess, protocol), scores(later(truth), later(guess), protocol))


@given(events())
def test_a_dense_tube_is_not_punished(truth):
    times_s = np.arange(truth[0].start_s * 10, truth[0].end_s * 10 + 1) / 10
    dense = truth[0], Tube(times_s, truth[1].at(times_s))
    assert np.allclose(scores(truth, dense, "anyground"), 1)


def test_the_clips_protocol_by_hand():
    truth = Interval(0, 4), Tube.of([0, 2, 4], [[0, 0, 100, 100]] * 3)
    guess = Interval(2, 6), Tube.of([2, 6], [[0, 0, 100, 100], [0, 0, 100, 300]])
    found = scores(truth, guess, "clips")
    assert found.tiou == pytest.approx(1 / 3)
    assert found.viou == pytest.approx((1 + 0.5) / 2 / 3)


def test_intervals_resample_videos_not_queries():
    values = pd.DataFrame({"x": np.repeat([0, 1, 0, 1], 50)})
    by_video, by_query = (
        mean_with_interval(values, x).iloc[0] for x in (np.arange(200) // 50, np.arange(200))
    )
    assert by_video.high - by_video.low > 4 * (by_query.high - by_query.low)
    assert np.isnan(mean_with_interval(values, np.zeros(200)).low[0])


def overall(run, metric, group="all"):
    return run.summary.set_index(["group", "metric"]).value[group, metric]


@pytest.mark.parametrize(("name", "tiou", "viou"), [("vidi2", 53.2, 32.6), ("gpt-5", 16.4, 5.5)])
def test_vue_stg_gives_the_published_figures(reference, name, tiou, viou):
    folder = reference / "data/vue-stg"
    run = stg.score(f"vue-stg:{folder}/benchmark", folder / f"results/{name}.csv", "stvg")
    assert [round(overall(run, x), 1) for x in ("tiou", "viou")] == [tiou, viou]


@pytest.fixture(scope="module")
def knowshow(reference):
    return f"knowshow:{reference}/data/know-show"


@pytest.mark.parametrize("task", KNOWSHOW_TASKS)
def test_know_shows_gold_scores_100_where_it_is_usable(knowshow, task):
    def gold(truth):
        if task == "tgr":
            return Prediction(time_s=truth.time_s, action=truth.action)
        window = max(truth.windows, key=lambda x: x.duration_s)
        boxes = {
            k: x[np.prod(x[:, 2:] - x[:, :2], 1).argmax()]
            for k, x in truth.boxes_xyxy.items()
            if len(x)
        }
        return Prediction(time_s=sum(window) / 2, entities_xyxy=boxes)

    usable = [x for x in stg.load_dataset(knowshow, task).test if not x.unusable]
    table = score_samples(usable, {x.query.id: gold(x.truth) for x in usable}, "knowshow")
    assert table.correct.tolist() == [1] * len(usable)


@pytest.mark.parametrize(
    ("task", "low", "high"),
    [
        ("pgr", 40.3, 50.5),
        ("ogr", 12.9, 19.3),
        ("pocogr", 9.8, 16.1),
        ("hocogr", 0, 1.2),
        ("tgr", 22, 24),
    ],
)
def test_the_blind_prior_on_know_show(knowshow, task, low, high):
    assert low <= overall(stg.run(knowshow, task, "prior"), HEADLINES[task]) <= high


def test_shuffling_the_options_removes_their_leak(knowshow):
    listed, shuffled = (stg.run(knowshow, "tgr", "prior", shuffle_options=x) for x in (None, 0))
    assert overall(listed, "action_right") > 55 > 45 > overall(shuffled, "action_right")
