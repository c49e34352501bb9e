"""A method whose answers depend on its seed and examples, and whose calls can be counted."""

import os
import time
from pathlib import Path

import stg


class Dice(stg.Retrieving):
    neutral = ("log", "pause_s")

    shots: int = 1
    retrieval: str = "listed"
    shift_s: float = 0
    log: Path
    pause_s: float = 0

    def fit(self, train):
        retrieve = stg.Retriever(self, train)

        def predict(query, seed):
            time.sleep(self.pause_s)
            with self.log.open("a") as file:
                file.write(f"{query.id}\n")
            trap = self.log.with_name(f"{query.id}.trap")
            if trap.exists():
                kind = trap.read_text()
                trap.unlink()
                if kind == "die":
                    os._exit(1)
                raise RuntimeError("trapped")
            end_s = retrieve(query)[0].truth.interval.end_s + self.shift_s
            return stg.Prediction(stg.Interval(seed % 100 / 100, end_s))

        return stg.Predictor(predict, retrieve)
