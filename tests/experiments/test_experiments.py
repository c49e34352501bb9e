import shutil
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest

import stg
from stg import InputError
from stg.experiments import EXPERIMENTS, Shots
from stg.experiments.notebooks import reproduce, run_notebook
from stg.experiments.report import write_report
from tests.helpers import DEMO, edit_row, small_dataset

ROOT = Path(stg.__file__).parents[1]


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    for name in ("params", "notebooks"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_notebook_names_real_parameters_and_holds_no_output(name):
    cells = nbformat.read(f"notebooks/{name}.ipynb", 4).cells
    names = set(papermill.inspect_notebook(f"notebooks/{name}.ipynb")) - {"profile", "overrides"}
    assert names and names <= EXPERIMENTS[name].model_fields.keys()
    assert not any(cell.get("outputs") for cell in cells)
    for profile in ("quick", "paper", "ci"):
        assert list(EXPERIMENTS[name].load(profile).cells())


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ({"shot": [1]}, "shot"),
        ({"shots": ["many"]}, "shots"),
        ({"constrained": "perhaps"}, "constrained"),
        ({"gram.token": 3}, "token"),
        ({"settings": {"shots": 1}}, "varies shots"),
    ],
)
def test_a_wrong_parameter_is_named(overrides, told):
    with pytest.raises(InputError, match=told):
        Shots.load(**overrides)


def test_new_parameters_are_typed_and_get_their_own_folder():
    changed = Shots.load(shots="3", constrained="false", model="other")
    method = next(changed.cells()).method
    assert (method.shots, method.constrained, method.model) == (3, False, "other")
    assert Shots.load().out.parts[-2:] == ("figures", "quick") != changed.out.parts[-2:]


def test_papermill_itself_cannot_slip_in_an_unknown_parameter():
    with pytest.raises(papermill.PapermillExecutionError, match="shotz"):
        papermill.execute_notebook("notebooks/shots.ipynb", None, {"shotz": 2}, progress_bar=False)


def test_the_paper_profile_lists_all_that_is_missing_at_once(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(InputError) as caught:
        reproduce("paper", {"models": ["gpt-4o", "llava-st"]})
    for missing in ("AnyGroundBench", "Know-Show", "OPENAI_API_KEY", "LLaVA-ST", "make data"):
        assert missing in str(caught.value)
    assert not Path("figures").exists()


class Mine(stg.Method):
    def fit(self, train):
        return stg.Predictor(lambda query, seed: stg.Prediction(stg.Interval(0.5, 1.5)))


def test_a_users_method_and_text_reach_the_figure_table_and_report(tmp_path, checkpoint):
    label = "=<b>$x^$</b>"
    spec = small_dataset(tmp_path)
    edit_row(spec, "q3", domain=label)
    given = {"dataset": spec, "tasks": "tvg", "operators": {label: Mine}, "reference": label}
    experiment = EXPERIMENTS["operators"].load(**given)
    experiment.figure(experiment.run())
    table = pd.read_csv(experiment.out / "operators.csv")
    assert table[["method", "value", "n"]].to_numpy().tolist() == [[f"'{label}", 100, 4]]
    page = write_report([experiment], "quick").read_text()
    assert "&lt;b&gt;$x^$" in page and "<b>" not in page and "data:image/png" in page


def test_a_dead_kernel_fails_the_run(tmp_path):
    source = (
        "import os, stg\nclass Die(stg.Method):\n    def fit(self, train):\n        os._exit(1)"
    )
    (tmp_path / "die.py").write_text(source)
    given = {"dataset": DEMO, "operators": {"x": "die.py:Die"}, "reference": "x"}
    with pytest.raises(InputError, match="died"):
        run_notebook("operators", "ci", given)
