"""How long users wait on large inputs: `stg score`, and the explorer's filter and slider."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import stg
from benchmarks.timing import Row, timed
from stg.data.files import write_json_lines


def _dataset(folder: Path, count: int) -> str:
    """Queries with ten boxes each, on links to a demo video, and a prediction for each."""
    rng, rows = np.random.default_rng(0), list[Row]()
    video = (
        stg.load_dataset("demo:anyground,test_videos=1,train_videos=1", "tvg").test[0].query.clip
    )
    for index in range(count + 8):
        if not (link := folder / f"{index // 40}.mp4").exists():
            link.symlink_to(video.path)
        corners = rng.integers(0, 100, (10, 4)) + np.array([0, 0, 120, 120])
        boxes = [{"time_s": i + 1, "xyxy": box} for i, box in enumerate(corners.tolist())]
        about = {"video": link.name, "query": "x", "split": "test" if index < count else "train"}
        rows.append(
            {"id": index, "domain": "abcde"[index % 5], "start_s": 1, "end_s": 10, "boxes": boxes}
            | about
        )
    write_json_lines(folder / "dataset.jsonl", rows)
    guesses = [row | {"id": index} for index, row in enumerate(rows[1 : count + 1])]
    write_json_lines(folder / "predictions.jsonl", guesses)
    return f"clips:{folder}/dataset.jsonl"


def scoring() -> Iterator[Row]:
    for count in (2000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            files = [_dataset(Path(folder), count), f"{folder}/predictions.jsonl"]
            command = [
                sys.executable,
                "-m",
                "stg",
                "score",
                *files,
                "--task",
                "stvg",
                "--out",
                folder,
            ]
            seconds = timed(partial(subprocess.check_output, command))
        yield {"case": f"score-{count}", "seconds": round(seconds, 2)}


def explorer() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        stg.run(_dataset(Path(folder), 10_000), "stvg", "prior", out=folder)
        shown, process = stg.Explorer(folder), psutil.Process()
        filters_s = [
            timed(partial(setattr, shown.filters["domain"], "value", x)) for x in ("a", "all", "b")
        ]
        filters_s.append(timed(partial(setattr, shown.order, "value", "worst first")))
        slider, before = shown.player.slider, process.memory_info().rss
        places = np.random.default_rng(0).integers(slider.max, size=200).tolist()
        scrubs_s = [timed(partial(setattr, slider, "value", x)) for x in places]
        grown = process.memory_info().rss / before
    yield {"case": "explorer-filter-10000", "seconds": round(max(filters_s), 3)}
    yield {
        "case": "explorer-scrub-200",
        "seconds": round(max(scrubs_s), 3),
        "ratio": round(grown, 3),
    }
