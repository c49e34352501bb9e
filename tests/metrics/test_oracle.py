"""Our scores against those of AnyGroundBench's official scorer, on synthetic labels."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from stg import load_dataset, score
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
    checked = table[~excused & ~table.case.str.startswith("format_")]
    assert len(checked) > 70
    assert checked.loc[~checked.same, ["model", "case"]].to_numpy().tolist() == []


@pytest.mark.parametrize("task", FOLDERS)
def test_our_export_is_read_back_unchanged(tmp_path, task):
    import stg

    run = stg.run(DEMO, task, "prior")
    assert len(write_official(tmp_path, "stg", run.samples, run.predictions)) == 5
    again = score(DEMO, tmp_path, task, family="open")
    for name in COLUMNS[task]:
        assert np.allclose(again.per_sample[name], run.per_sample[name], atol=1e-3)


def read(family, task, reply):
    query = query_of(task, duration_s=200)
    return read_reply(reply, query, official_dialect(family, query))
