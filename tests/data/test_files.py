import json

import pandas as pd
import pytest

from stg import InputError, load_dataset, score
from stg.data.files import parse_seconds, read_table, write_csv
from stg.data.settings import parse_assignments, parse_yaml
from tests.helpers import clip_row, small_dataset, write_lines


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (7, 7),
        ("7.5", 7.5),
        ("7,5 s", 7.5),
        ("01:07.5", 67.5),
        ("1:00:07", 3607),
        (" 3sec", 3),
        ("1.5E+01", 15),
    ],
)
def test_times_as_people_type_them(value, seconds):
    assert parse_seconds(value) == seconds


@pytest.mark.parametrize("value", ["1,500", "soon", True, float("nan"), None, "1.2.3"])
def test_doubtful_times_are_refused(value):
    with pytest.raises(ValueError, match=r"time|comma"):
        parse_seconds(value)


def test_a_dataset_as_windows_saves_it(tmp_path):
    row = clip_row(7, "my videos\\ねずみ.mp4", query="ねずみが立つ", split="Test ")
    row |= {"start_s": "0:00.5", "end_s": "1,5", "boxes": [{"time_s": "1", "xyxy": ["1", 2, 3, 9]}]}
    text = f"\r\n{json.dumps(row, ensure_ascii=False)}\r\n\r\n"
    (tmp_path / "d.jsonl").write_bytes(text.encode("utf-8-sig"))
    (sample,) = load_dataset(f"clips:{tmp_path}/d.jsonl", "stvg").test
    assert (sample.query.id, sample.query.text) == ("7", "ねずみが立つ")
    assert sample.query.clip.path == tmp_path / "my videos/ねずみ.mp4"
    assert sample.truth.interval == (0.5, 1.5)
    assert sample.truth.tube.boxes_xyxy.tolist() == [[1, 2, 3, 9]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": "a"}, "already used at .*line 1"),
        ({"start_s": 5}, "after end_s"),
        ({"boxes": [{"time_s": 1, "xyxy": [0.1, 0.1, 0.5, 0.5]}]}, "normalised"),
        ({"boxes": [{"time_s": 1, "xyxy": [40, 30, 10, 10]}]}, "width, height"),
        ({"split": "dev"}, "split"),
        ({"query": " "}, "query"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, fields, cause):
    path = write_lines(tmp_path / "d.jsonl", [clip_row("a"), clip_row("b") | fields])
    with pytest.raises(InputError, match=rf"d\.jsonl, line 2: .*{cause}"):
        load_dataset(f"clips:{path}", "stvg")


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "d.jsonl").write_text("[" * 200_000)
    with pytest.raises(InputError, match="not valid JSON"):
        load_dataset(f"clips:{tmp_path}/d.jsonl", "tvg")


def test_predictions_whose_ids_match_nothing(tmp_path):
    spec = small_dataset(tmp_path)
    path = write_lines(tmp_path / "p.jsonl", [{"id": "other", "start_s": 0, "end_s": 1}])
    with pytest.raises(InputError, match=r"p\.jsonl.*'other'.*look like 'q3'"):
        score(spec, path, "tvg")


@pytest.mark.parametrize(
    "text",
    [
        'video,start\na b.mp4,"1,5"\n',
        "\ufeffMy events\r\n\r\nVideo;START\r\na b.mp4;1,5\r\n;\r\n",
        "video\t Start \na b.mp4\t1,5",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    rows = [row for _, row in read_table(path, ("video", "start"))]
    assert rows == [{"video": "a b.mp4", "start": "1,5"}]


def test_a_spreadsheet_runs_no_formula(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"text": ["=1+1", "@x", "a=b"], "n": [-1, 2, 3]}))
    assert (tmp_path / "t.csv").read_text() == "text,n\n'=1+1,-1\n'@x,2\na=b,3\n"


def test_settings_keep_their_spelling():
    assert parse_yaml("a: 007\nb: no\nc: False", "f") == {"a": "007", "b": "no", "c": False}
    assert parse_assignments(["a=[0,3]", "b=x=y: z"]) == {"a": ["0", "3"], "b": "x=y: z"}
    with pytest.raises(InputError, match="a is given twice"):
        parse_yaml("a: 1\na: 2", "f")
