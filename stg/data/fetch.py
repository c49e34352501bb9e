"""Fetches the public parts of both benchmarks, and says where the licensed videos come from."""

import hashlib
import os
from collections import Counter
from pathlib import Path
from urllib.request import urlopen

from stg.data.errors import InputError
from stg.data.files import replacing
from stg.data.load import load_dataset
from stg.data.readers.knowshow import FILES, SHA256_1_1
from stg.data.types import Sample

_KNOWSHOW_URL = (
    "https://raw.githubusercontent.com/LUNAProject22/Know-Show/"
    "d722aec992d8ea52ef925e4e90a54b63206c8ffa/Know-Show/Know-Show_1.1"
)
_ANYGROUND_REPO = "rinost081/AnyGroundBench"
_SOURCES = {
    "animal": "Animal Kingdom (sutdcv.github.io/Animal-Kingdom)",
    "industry": "MECCANO (iplab.dmi.unict.it/MECCANO), ENIGMA-51 (fpv-iplab.github.io/ENIGMA-51)",
    "sports": "MultiSports (huggingface.co/datasets/MCG-NJU/SportsAction)",
    "surgery": "EgoSurgery (github.com/Fujiry0/EgoSurgery) and CholecTrack20 (Synapse syn53182642)",
    "safety": "DoTA (github.com/MoonBlvd/Detection-of-Traffic-Anomaly) and "
    "UCA (github.com/Xuange923/Surveillance-Video-Understanding)",
    "charades": "Charades at 480p (prior.allenai.org/projects/charades)",
    "ego4d": "Ego4D's clips (ego4d-data.org)",
}


def fetch(root: Path) -> str:
    """Finished files are not fetched again. Returns what is still missing."""
    report, faults = [], []
    for folder, download, describe in (
        (root / "Know-Show", _fetch_knowshow, _missing_knowshow),
        (root / "AnyGroundBench", _fetch_anyground, _missing_anyground),
    ):
        try:
            download(folder)
        except Exception as error:  # one host's failure must not hide what the other gave
            faults.append(f"{folder.name} could not be fetched: {_first_cause(error)}")
        else:
            report += [f"{folder.name}: the annotations are in {folder}.", *describe(folder)]
    if faults:
        raise InputError("\n".join([*faults, *report, "Run this again to resume."]))
    return "\n".join(report)


def _first_cause(error: BaseException) -> str:
    return _first_cause(error.__cause__) if error.__cause__ else str(error).partition("\n")[0]


def _fetch_knowshow(folder: Path) -> None:
    base_url = os.environ.get("STG_KNOWSHOW_URL", _KNOWSHOW_URL)
    for task, name in FILES.items():
        path = folder / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256_1_1[task]:
            continue
        if path.exists():
            raise InputError(f"{path} is not release 1.1. Move it away, so that it is not lost.")
        with urlopen(f"{base_url}/{name}", timeout=60) as response:
            body = response.read()
        if hashlib.sha256(body).hexdigest() != SHA256_1_1[task]:
            raise InputError(f"{name} does not have release 1.1's checksum, so it was not kept.")
        with replacing(path) as partial:
            partial.write_bytes(body)


def _fetch_anyground(folder: Path) -> None:
    from huggingface_hub import HfApi

    api = HfApi()
    # Asked first, since offline the download would take any folder for a finished one.
    commit = api.dataset_info(_ANYGROUND_REPO).sha
    api.snapshot_download(_ANYGROUND_REPO, repo_type="dataset", revision=commit, local_dir=folder)


def _missing_knowshow(folder: Path) -> list[str]:
    return _missing(
        [
            ("ego4d" if task == "hocogr" else "charades", sample)
            for task in FILES
            for sample in load_dataset(f"knowshow:{folder}", task).test
        ]
    )


def _missing_anyground(folder: Path) -> list[str]:
    data = load_dataset(f"anyground:{folder}", "stvg")
    lines = _missing([(sample.query.domain, sample) for sample in data.train + data.test])
    scripts = f"  Cut them into clips with create_anygroundbench/ of github.com/{_ANYGROUND_REPO}."
    return lines + [scripts] * bool(lines)


def _missing(samples: list[tuple[str, Sample]]) -> list[str]:
    sources = {sample.query.clip.path: source for source, sample in samples}
    totals, lines = Counter(sources.values()), []
    for source, total in totals.items():
        if absent := [path for path, x in sources.items() if x == source and not path.is_file()]:
            lines.append(
                f"  {source}: {len(absent)} of {total} videos are missing, such as "
                f"{absent[0].name}. Get them from {_SOURCES.get(source, 'their owners')}, "
                f"and put them in {absent[0].parent}."
            )
    return lines
