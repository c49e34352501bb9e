"""`stg ground`: one sentence on a user's own videos, as JSON, an MP4 and a contact sheet."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stg.data.clip import Clip
from stg.data.errors import InputError, SetupError
from stg.data.files import write_json
from stg.data.load import load_dataset
from stg.data.records import to_record
from stg.data.types import Dataset, Interval, Prediction, Query, Sample, Task, TubeTruth
from stg.data.video import list_videos
from stg.methods.base import Method
from stg.methods.composite import leaves
from stg.methods.registry import MethodLike, make_method, method_name
from stg.methods.retrieval import Retrieving
from stg.models.card import describe
from stg.models.settings import ModelSettings
from stg.runs.runner import Cell, run_cells
from stg.viz.overlay import Overlay
from stg.viz.style import save_figure

# The smallest model of AnyGroundBench's roster that was trained to give both times and boxes.
GROUNDING_MODEL = "qwen3-vl-4b"


@dataclass(frozen=True)
class Grounding:
    clip: Clip
    query: str
    prediction: Prediction | None = None  # None if there is an error
    error: str = ""
    folder: Path | None = None

    @property
    def found(self) -> bool:
        return bool(self.prediction and (self.prediction.interval or self.prediction.tube))

    def __str__(self) -> str:
        if self.error:
            return f"{self.clip.path.name}: {self.error}"
        spans = Overlay(self.clip, self.prediction).predicted_spans
        told = "{:.2f} s to {:.2f} s".format(*spans[0]) if spans else "nothing found"
        return f"{self.clip.path.name}: {told}" + (f"; see {self.folder}" if self.folder else "")


def ground(
    video: Path | str,
    query: str,
    *,
    examples: str | None = None,
    method: MethodLike | None = None,
    out: Path | str | None = None,
    mp4: bool = True,
    **settings: Any,
) -> list[Grounding]:
    """One result per video. Other keywords are the method's settings.

    `out` gets tube.json, sheet.png and overlay.mp4; for a folder of videos, in a folder each.
    """
    source = Path(video).expanduser().absolute()
    if not query.strip():
        raise InputError("The query is empty. Say what to look for.")
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    made = _method(method or ("exemplar" if examples else "prompt"), settings)
    task: Task = "stvg" if "stvg" in made.tasks else "tvg"
    labelled = load_dataset(examples, "tvg") if examples else None
    if examples and task == "stvg":
        try:
            labelled = load_dataset(examples, task)
        except InputError:  # labels without boxes can still teach when
            task = "tvg"
    train = labelled.train or labelled.test if labelled else ()
    if not train and (
        made.blind or any(isinstance(x, Retrieving) and x.shots for x in leaves(made))
    ):
        raise InputError(f"{method_name(made)} learns from labelled clips. Give --examples.")
    paths = list_videos(source) if source.is_dir() else [source]
    unknown = TubeTruth(Interval(0, 0))
    asked = [Sample(Query("", task, query, Clip(x)), unknown, str(x)) for x in paths]
    cells = [Cell(Dataset(str(source), task, train, (x,), "clips"), task, made) for x in asked]

    results = []
    for run in run_cells(cells):
        clip = run.samples[0].query.clip
        answer, prediction = run.results[""].answer, run.predictions.get("")
        unreadable = f"the reply is unreadable: {(answer.reply or '')[:200]!r}"
        result = Grounding(
            clip, query, prediction, "" if prediction else run.errors.get("", unreadable)
        )
        if out is not None and prediction:
            inner = clip.path.relative_to(source) if source.is_dir() else ""
            result = replace(result, folder=Path(out) / inner)
            _write_tube(result, made)
        results.append(result)
    for result in results:  # pictures take longer, so every tube is written first
        _write_pictures(result, mp4)
    return results


def _method(method: MethodLike, settings: dict[str, Any]) -> Method:
    if method != "prompt":
        return make_method(method, **settings)
    made = make_method(method, **{"model": GROUNDING_MODEL, "may_abstain": True} | settings)
    assert isinstance(made, ModelSettings)
    try:
        describe(made.model_settings())
    except SetupError as error:
        raise SetupError(
            f"{error} Or name another with --model, or label two clips with `stg annotate` and "
            "give --examples, which needs no large model."
        ) from error
    return made


def _write_tube(result: Grounding, method: Method) -> None:
    assert result.folder and result.prediction
    about = {"video": str(result.clip.path), "query": result.query, "found": result.found}
    made_by = {"method": method_name(method), "label_status": "model-labelled"}
    record = about | {"size_wh": result.clip.size_wh} | made_by | to_record(result.prediction)
    write_json(result.folder / "tube.json", record)


def _write_pictures(result: Grounding, mp4: bool) -> None:
    if result.folder:
        overlay = Overlay(result.clip, result.prediction)
        title = result.query if result.found else f"Nothing found: {result.query}"
        save_figure(overlay.contact_sheet(title), result.folder / "sheet", (".png",))
        if mp4:
            overlay.write_mp4(result.folder / "overlay.mp4")
        else:
            (result.folder / "overlay.mp4").unlink(missing_ok=True)  # that of an earlier query
