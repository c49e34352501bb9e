"""The command line. Each command is a few lines over a public function, imported when needed."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from stg.data.errors import InputError

app = typer.Typer(
    help="Spatio-temporal video grounding: given a video and a sentence, when and where?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Dataset = Annotated[
    str, typer.Argument(help="KIND:PATH, such as clips:data.jsonl or demo:anyground")
]
Task = Annotated[str, typer.Option(help="tvg, svg, stvg, pgr, ogr, pocogr, hocogr or tgr")]
Out = Annotated[Path, typer.Option(help="The folder for the results")]
Videos = Annotated[Path | None, typer.Option(help="The folder of the dataset's videos")]
Protocol = Annotated[
    str | None, typer.Option(help="The scoring protocol; by default the dataset's")
]
Model = Annotated[
    str | None, typer.Option(help="A roster name, hub id, folder, openai:NAME or gemini:NAME")
]
Shots = Annotated[int | None, typer.Option(help="Examples for each query")]
Set = Annotated[list[str] | None, typer.Option("--set", help="KEY=VALUE; may be repeated")]
Sets = Annotated[str, typer.Option(help="Several KEY=VALUE, separated by spaces")]
Profile = Annotated[str, typer.Option(help="A name in params/profiles, or a YAML file")]


def _settings(assignments: list[str] | None, line: str = "", **options: Any) -> dict[str, Any]:
    from stg.data.settings import parse_assignments, split_assignments

    return {k: v for k, v in options.items() if v is not None} | parse_assignments(
        [*split_assignments(line), *(assignments or [])]
    )


@app.command()
def run(
    dataset: Dataset,
    task: Task,
    method: Annotated[
        str,
        typer.Option(
            help="prompt, gram, prior, exemplar, probe, zoom, compose, lora or FILE.py:Class"
        ),
    ],
    out: Out,
    videos: Videos = None,
    model: Model = None,
    shots: Shots = None,
    limit: Annotated[
        int | None, typer.Option(help="Queries, taken from each domain and video in turn")
    ] = None,
    protocol: Protocol = None,
    shuffle_options: Annotated[
        int | None, typer.Option(help="Shuffle tgr's options with this seed")
    ] = None,
    ray: Annotated[str | None, typer.Option(help="local, or a Ray cluster's address")] = None,
    shard: Annotated[str | None, typer.Option(help="I/N: compute one share of the videos")] = None,
    dry_run: Annotated[bool, typer.Option(help="Count requests and images; send nothing")] = False,
    assignments: Set = None,
) -> None:
    """Run a method on a dataset's test queries, and score it."""
    from stg.methods.registry import make_method
    from stg.runs.runner import Cell, count_requests, run_cells

    made = make_method(method, **_settings(assignments, model=model, shots=shots))
    cells = [Cell(dataset, task, made, limit, protocol, videos, shuffle_options)]
    if dry_run:
        print(", ".join(f"{n} {x.replace('_', ' ')}" for x, n in count_requests(cells).items()))
        return
    (result,) = run_cells(cells, ray, shard)
    result.save(out)
    result.raise_if_all_failed()
    print(f"{result}\nWritten to {out}")


@app.command()
def score(
    dataset: Dataset,
    predictions: Path,
    task: Task,
    out: Out,
    videos: Videos = None,
    protocol: Protocol = None,
    family: Annotated[
        str | None, typer.Option(help="For official files: open, gemini, gpt or llava-st")
    ] = None,
) -> None:
    """Score a prediction file."""
    from stg.runs.commands import score

    print(
        score(dataset, predictions, task, out=out, videos=videos, protocol=protocol, family=family)
    )


@app.command()
def ground(
    video: Annotated[Path, typer.Argument(help="A video, or a folder of videos")],
    query: str,
    out: Out,
    examples: Annotated[
        str | None, typer.Option(help="Labelled clips, such as clips:data.jsonl")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="By default exemplar with examples, else prompt")
    ] = None,
    model: Model = None,
    shots: Shots = None,
    mp4: Annotated[bool, typer.Option(help="Also write the video with its box")] = True,
    assignments: Set = None,
) -> None:
    """Find when and where a sentence happens in your own video."""
    from stg.viz.ground import ground

    settings = _settings(assignments, model=model, shots=shots)
    found = ground(video, query, examples=examples, method=method, out=out, mp4=mp4, **settings)
    print("\n".join(map(str, found)))
    if failed := sum(bool(x.error) for x in found):
        raise InputError(f"{failed} of {len(found)} videos failed.")


@app.command()
def frames(
    video: Path,
    count: Annotated[int, typer.Option()],
    out: Out,
    decord: Annotated[bool, typer.Option(help="Decode with decord, not PyAV")] = False,
) -> None:
    """Write evenly spaced frames, with the times at which a player shows them."""
    from stg.runs.commands import save_frames

    print(f"{len(save_frames(video, count, out, 'decord' if decord else 'pyav'))} frames in {out}")


@app.command()
def audit(dataset: Dataset, videos: Videos = None) -> None:
    """List unusable or suspect labels, missing videos and leaks between splits."""
    from stg.data.audit import audit, describe_findings

    print(describe_findings(audit(dataset, videos)))


@app.command()
def export(run: Annotated[Path, typer.Argument(help="A run's folder")], out: Out) -> None:
    """Write a run's predictions in AnyGroundBench's official format."""
    from stg.methods.official import write_official
    from stg.runs.run import load_run

    loaded = load_run(run)
    print(*write_official(out, "stg", loaded.samples, loaded.predictions), sep="\n")


@app.command()
def annotate(
    source: Annotated[Path, typer.Argument(help="A folder of videos, or a table of events")],
    out: Annotated[
        Path, typer.Option(help="The clips: dataset to write, such as lab/dataset.jsonl")
    ],
    videos: Videos = None,
    auto: Annotated[bool, typer.Option(help="Propose and track a box for each event")] = True,
    assignments: Set = None,
) -> None:
    """Start or extend a labelling project. Review it in notebooks/annotate.ipynb."""
    from stg.annotate.automatic import annotate

    print(annotate(source, out, videos=videos, auto=auto, **_settings(assignments)))


@app.command()
def data(root: Annotated[Path, typer.Option(envvar="STG_DATA")] = Path("data")) -> None:
    """Fetch the public parts of both benchmarks, and say what else is needed."""
    from stg.data.fetch import fetch

    print(fetch(root))


@app.command()
def notebook(
    name: str, profile: Profile = "quick", assignments: Set = None, sets: Sets = ""
) -> None:
    """Run one experiment's notebook. With --set, its figures go to a folder under runs/."""
    from stg.experiments.notebooks import run_notebook

    print(f"Figures are in {run_notebook(name, profile, _settings(assignments, sets))}")


@app.command()
def reproduce(profile: Profile = "quick", assignments: Set = None, sets: Sets = "") -> None:
    """Run every experiment's notebook, and write the figures and a report."""
    from stg.experiments.notebooks import reproduce

    print(f"The report is {reproduce(profile, _settings(assignments, sets))}")


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
