"""Our scores against those of AnyGroundBench's official scorer, on synthetic labels."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from stg import load_dataset, run, score
from stg.methods.official import official_dialect, read_official, write_official
from stg.methods.replies import read_reply
from stg.metrics.score import score_samples
from tests.helpers import DEMO, query_of

FOLDERS = {"tvg": "temporal", "svg": "spatial", "stvg": "spatio_temporal"}
FAMILIES = {"qwen": "open", "gemini": "gemini", "gpt": "gpt", "LLaVA-ST": "llava-st"}
COLUMNS = {
    "tvg": {"tiou": "iou"},
    "svg": {"siou": "v_IoU", "siou_shared": "v_IoU_Int"},
    "stvg": {"tiou": "t_IoU", "siou": "v_IoU_Int", "viou": "v_IoU"},
}


def with_durations(oracle, domain, task):
    """The oracle lists its videos' lengths in place of the videos."""
    videos = json.loads((oracle / "videos.json").read_text())[domain]
    names = json.loads((oracle / domain / "meta-data/s_test.json").read_text())
    for sample in load_dataset(f"anyground:{oracle / domain}", task).test:
        query = sample.query
        video = (
            videos["clips4spatial"][names[query.id]["video_name"]]
            if task == "svg"
            else videos["clips"][query.clip.path.stem]
        )
        duration_s = video["frames"] / video["fps"]
        clip = replace(query.clip, declared_duration_s=duration_s, declared_fps=video["fps"])
        yield replace(sample, query=replace(query, clip=clip))


@cache
def compared(reference, task):
    oracle, tables = reference / "oracle/anygroundbench", []
    for path in sorted((oracle / "predictions" / FOLDERS[task]).glob("*.json")):
        model, domain = path.stem.split("_")
        samples = list(with_durations(oracle, domain, task))
        found = read_official(path, samples, FAMILIES[model.removesuffix("-synth")])
        outcomes = {id_: x or "unreadable" for id_, x in found.items()}
        table = score_samples(samples, outcomes, "anyground-official")
        tables.append(table.assign(model=model, query_id=table.id, read=table.id.map(outcomes)))
    expected = pd.read_csv(oracle / f"expected/{FOLDERS[task]}_per_sample.csv")
    expected = expected.drop_duplicates(["model", "domain", "query_id"], keep="last")
    table = pd.concat(tables).merge(expected, on=["model", "domain", "query_id"])
    assert len(table) == len(expected)
    same = [np.isclose(table[a], table[b], 0, 1e-9, True) for a, b in COLUMNS[task].items()]
    return table.assign(same=np.all(same, 0))


@pytest.mark.parametrize("task", FOLDERS)
def test_scores_equal_the_official_ones(reference, task):
    table = compared(reference, task)
    excused = table.case.isin(["reversed", "negative_start", "same_video_text_and_span"])
    excused |= (table.case == "event_after_120s") & (table.model == "gpt-synth")
    excused |= table.get("counted", 1) == 0  # the official scorer merges it with its twin
    checked = table[~excused & ~table.case.str.startswith("format_")]
    assert len(checked) > 70
    assert checked.loc[~checked.same, ["model", "case"]].to_numpy().tolist() == []


@pytest.mark.parametrize("task", FOLDERS)
def test_our_export_is_read_back_unchanged(tmp_path, task):
    result = run(DEMO, task, "prior")
    assert len(write_official(tmp_path, "stg", result.samples, result.predictions)) == 5
    again = score(DEMO, tmp_path, task, family="open")
    for name in COLUMNS[task]:
        assert np.allclose(again.per_sample[name], result.per_sample[name], atol=1e-3)


def read(family, task, reply):
    query = query_of(task, duration_s=200)
    return read_reply(reply, query, official_dialect(family, query))


BOX, JSON_BOX = [100, 200, 300, 400], "[100, 200, 300, 400]"
GPT_ROW = '{"frame": 3, "bbox": [0.1, 0.2, 0.3, 0.4]}'
GPT_MAP = '{"3": [0.1, 0.2, 0.3, 0.4]}'

# By the oracle's name for a case on which the official reader goes wrong: (family, reply, right).
INTERVALS = {
    "format_dash_beats_to": ("open", "5.3 to 7.7, maybe 1-2", (5.3, 7.7)),
    "format_decimal_s_suffix": ("open", "[12.1s, 14.0s]", (12.1, 14)),
    "format_integer_s_suffix": ("open", "[5s, 9s]", (5, 9)),
    "format_leading_number": ("open", "Player 7: [77.2, 80.0]", (77.2, 80)),
    "format_number_and_clock": ("open", "[94, 01:38]", (94, 98)),
    "format_suffix_with_dash": ("open", "8.4s - 10.7s", (8.4, 10.7)),
    "negative_start": ("open", "[-1.5, 39.0]", (-1.5, 39)),
    "reversed": ("open", "[9, 5]", (5, 9)),
    "event_after_120s": ("gpt", "151-153", (151, 153)),
    "format_clock_range": ("gpt", "00:35-00:38", (35, 38)),
    "format_comma_indices": ("gpt", "37, 39", (37, 39)),
    "format_decimal_range": ("gpt", "94.5-97.5", (94.5, 97.5)),
    "format_en_dash": ("gpt", "27–32", (27, 32)),
}
# (family, reply): each means BOX at 3 s.
BOXES = {
    "format_scale_0_1": ("gemini", '[{"timestamp": "00:03", "box_2d": [0.2, 0.1, 0.4, 0.3]}]'),
    "format_unknown_box_key": ("open", f'[{{"timestamp": 3, "rect": {JSON_BOX}}}]'),
    "format_bare_fence": ("gpt", f"```\n[{GPT_ROW}]\n```"),
    "format_demonstration_format": ("gpt", GPT_MAP),
    "format_frame_id_with_box_key": ("gpt", '[{"frame_id": 3, "box": [0.1, 0.2, 0.3, 0.4]}]'),
    "format_nested_box": ("gpt", '[{"frame": 3, "bbox": [[0.1, 0.2, 0.3, 0.4]]}]'),
    "format_prose_around_json": ("gpt", f"Here it is: [{GPT_ROW}] Hope that helps."),
    "format_scale_1000": ("gpt", f'[{{"frame": 3, "bbox": {JSON_BOX}}}]'),
    "format_single_object": ("gpt", GPT_ROW),
    "format_timestamp_key": ("gpt", '[{"timestamp": 3, "bbox": [0.1, 0.2, 0.3, 0.4]}]'),
    "format_truncated_mid_box": ("gpt", f'[{GPT_ROW}, {{"frame": 4, "bbox": [0.1, 0.'),
}
APART = {"format_scale_0_1_one_value_above_1", "format_space_after_colon"}


@pytest.mark.parametrize("case", INTERVALS)
def test_intervals_that_the_official_reader_gets_wrong(case):
    family, reply, right = INTERVALS[case]
    assert read(family, "tvg", reply).interval == pytest.approx(right)


@pytest.mark.parametrize("case", BOXES)
def test_boxes_that_the_official_reader_loses(case):
    tube = read(BOXES[case][0], "stvg", BOXES[case][1]).tube
    assert tube.times_s.tolist() == [3]
    assert np.allclose(tube.boxes_xyxy, [BOX])


def test_a_fraction_just_above_one_is_still_a_fraction():
    tube = read("open", "stvg", '[{"timestamp": 3, "bbox_2d": [0.1, 0.2, 0.3, 1.01]}]').tube
    assert np.allclose(tube.boxes_xyxy, [[100, 200, 300, 1000]], atol=10)


def test_an_event_after_two_minutes_keeps_its_time():
    assert read("gpt", "stvg", GPT_ROW.replace("3,", "150,", 1)).tube.times_s.tolist() == [150]


def test_a_space_after_llava_sts_colon_changes_nothing():
    reply = "<TEMP-010>:[<WIDTH-010><HEIGHT-020><WIDTH-030><HEIGHT-040>]"
    tight, spaced = (read("llava-st", "stvg", x).tube for x in (reply, reply.replace(":", ": ")))
    assert np.allclose(spaced.boxes_xyxy, [BOX], atol=5)
    assert spaced.times_s.tolist() == tight.times_s.tolist()


@pytest.mark.parametrize("task", FOLDERS)
def test_every_case_that_differs_has_its_right_reading_here(reference, task):
    table = compared(reference, task)
    differing = table[~table.same & (table.get("counted", 1) != 0)]
    assert set(differing.case) <= {*INTERVALS, *BOXES, *APART}
    assert set(differing.status) == {"ok"}


def test_answers_on_which_the_official_scorer_aborts(reference):
    path = reference / "oracle/anygroundbench/expected/answers_that_abort.json"
    times_s = {}
    for row in json.loads(path.read_text()):
        task = next(ours for ours, theirs in FOLDERS.items() if theirs == row["task"])
        found = read(FAMILIES[row["model"].removesuffix("-synth")], task, row["raw_pred"])
        times_s[row["case"]] = found and found.tube.times_s.tolist()
    unreadable = (
        "word_as_time",
        "null_time",
        "null_box",
        "scalar_box",
        "null_boxes_wrapper",
        "word_as_coordinate",
    )
    assert times_s == dict.fromkeys(unreadable) | {
        "negative_time_string": [-1],
        "list_as_time": [1],
        "doubled_braces": [1],
        "index_range_string": [1],
    }
