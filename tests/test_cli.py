import json
import subprocess
import sys

import pandas as pd
import pytest

from stg.data.settings import parse_assignments, split_assignments
from tests.helpers import DEMO, small_dataset, stg_command, write_lines


def test_run_writes_what_score_reads(tmp_path):
    first, second = tmp_path / "a run", tmp_path / "scored"
    assert (
        stg_command("run", DEMO, "--task", "stvg", "--method", "prior", "--out", first).returncode
        == 0
    )
    assert (
        stg_command(
            "score", DEMO, first / "predictions.jsonl", "--task", "stvg", "--out", second
        ).returncode
        == 0
    )
    tables = [pd.read_csv(x / "per_sample.csv") for x in (first, second)]
    pd.testing.assert_frame_equal(*tables)
    assert list(tables[0])[:5] == ["id", "status", "tiou", "siou", "viou"]
    assert {"settings", "versions", "seed", "identity"} <= json.loads(
        (first / "manifest.json").read_text()
    ).keys()


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({"id": "nobody", "boxes": []}, "nobody"),
        ({"id": "q3", "start_s": 2, "end_s": 1}, "line 1"),
        ({"id": "q3", "boxes": [{"time_s": 1, "xyxy": [0.1, 0.1, 0.5, 0.5]}]}, "normalised"),
    ],
)
def test_a_fault_in_the_input_is_one_message(tmp_path, row, told):
    predictions = write_lines(tmp_path / "p.jsonl", [row])
    done = stg_command(
        "score", small_dataset(tmp_path), predictions, "--task", "stvg", "--out", tmp_path / "out"
    )
    assert done.returncode == 1
    assert told in done.stderr and "p.jsonl" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_scoring_and_plotting_import_no_torch():
    code = "import sys, stg, stg.experiments, stg.viz.widgets\n"
    code += f"stg.run({DEMO!r}, 'svg', 'prior').summary; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_makes_set_may_hold_spaces():
    line = "shots=[0, 3] model='my models/a'  gram.wrap=false dataset=clips:my lab/d.jsonl"
    assert parse_assignments(split_assignments(line)) == {
        "shots": ["0", "3"],
        "model": "my models/a",
        "gram.wrap": False,
        "dataset": "clips:my lab/d.jsonl",
    }
