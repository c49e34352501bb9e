"""`make bench`: each case against its baseline, in one go and from cold caches."""

import sys
from pathlib import Path

import pandas as pd
import torch

from benchmarks import accuracy, decoding, gram, interfaces, sweeps
from stg.data.files import write_csv

CASES = {
    "sweep": sweeps.sweep,  # also gives sweep-batched
    "shared-video": sweeps.shared_video,  # also gives single
    "gram": gram.speed,
    "frames": decoding.frames,
    "gram-memory": gram.memory,
    "score": interfaces.scoring,
    "explorer": interfaces.explorer,
    "gpu": gram.on_gpu,
}
ON_REQUEST = {"same-answers": sweeps.same_answers, "accuracy": accuracy.accuracy}

if __name__ == "__main__":
    usual = [x for x in CASES if x != "gpu" or torch.cuda.is_available()]
    CASES |= ON_REQUEST
    if unknown := set(sys.argv[1:]) - CASES.keys():
        sys.exit(f"There is no case {unknown.pop()}. Choose from {', '.join(CASES)}.")
    rows = []
    for name in sys.argv[1:] or usual:
        for row in CASES[name]():
            print(row, flush=True)
            rows.append(row)
            if "stg_s" in row:
                write_csv(Path("runs/bench.csv"), pd.DataFrame([x for x in rows if "stg_s" in x]))
    if others := [row for row in rows if "stg_s" not in row]:
        write_csv(Path("runs/bench-checks.csv"), pd.DataFrame(others))
