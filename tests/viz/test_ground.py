import json

import av
import numpy as np
import pytest

import stg
from stg import InputError, Interval, Prediction, Tube
from stg.viz import ground
from tests.helpers import write_video


class Marker(stg.Method):
    def fit(self, train):
        tube = Tube.of([0.5, 1], [[10, 10, 50, 40]] * 2)
        return stg.Predictor(
            lambda query, seed: (
                Prediction(Interval(0.5, 1), tube) if query.clip.duration_s > 1 else Prediction()
            )
        )


def test_a_folder_gives_each_video_its_tube_film_and_sheet(tmp_path):
    videos, out = tmp_path / "my videos", tmp_path / "out"
    write_video(videos / "a.mp4")
    write_video(videos / "one frame.mp4", count=1)
    (videos / "z.mp4").touch()
    found, nothing, broken = stg.ground(videos, r"<b>$\x$", method=Marker, out=out)
    assert (found.found, nothing.found, nothing.error) == (True, False, "")
    assert "z.mp4" in broken.error
    tube = json.loads((out / "a.mp4/tube.json").read_text())
    assert (tube["start_s"], tube["boxes"][0]["xyxy"]) == (0.5, [10, 10, 50, 40])
    assert (out / "one frame.mp4/sheet.png").exists()
    with av.open(out / "a.mp4/overlay.mp4") as film:
        codec = film.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        marked = [
            x.time
            for x in film.decode(video=0)
            if np.ptp(x.to_ndarray(format="rgb24"), (0, 1)).max() > 30
        ]
    assert marked == [0.5, 0.75, 1]


def test_without_its_model_ground_says_what_else_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(ground, "GROUNDING_MODEL", "/no/such/folder")
    with pytest.raises(InputError, match="--examples"):
        stg.ground(write_video(tmp_path / "a.mp4"), "anything")
