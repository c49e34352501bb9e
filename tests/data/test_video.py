import json

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from stg import Clip, InputError, Interval, frame_times, read_frames, save_frames
from tests.helpers import write_video

CODED = [
    "av1.mp4",
    "hevc_10bit.MOV",
    "late_start.ts",
    "plain.mp4",
    "rotated.mp4",
    "trimmed_without_reencoding.mp4",
    "variable_rate.mp4",
    "vp8.webm",
]


def frame_number(picture):
    """Twelve bars spell it, lowest bit first."""
    _, width, _ = picture.shape
    bars = picture[10, ((np.arange(12) + 0.5) * width / 12).astype(int), 0] > 127
    return int(bars @ 2 ** np.arange(12))


@pytest.mark.parametrize("count", [1, 7, 1000])
@pytest.mark.parametrize("name", CODED)
def test_frames_have_the_time_at_which_a_player_shows_them(reference, tmp_path, name, count):
    folder = reference / "data/coded-videos"
    truth = json.loads((folder / "truth.json").read_text())[name]
    save_frames(folder / name, count, tmp_path)
    table = pd.read_csv(tmp_path / "frames.csv")
    assert len(table) == min(count, len(truth["times"]))
    for file, time_s in table.to_numpy():
        with Image.open(tmp_path / file) as image:
            assert list(image.size) == truth["size"]
            shown_s = truth["times"][str(frame_number(np.asarray(image)))]
        assert time_s == pytest.approx(shown_s, abs=2e-3)


@pytest.mark.parametrize("name", CODED)
def test_decord_agrees_or_refuses(reference, name):
    pytest.importorskip("decord")
    clip = Clip(reference / "data/coded-videos" / name)
    times_s = frame_times(clip, count=9)
    if name in ("av1.mp4", "late_start.ts", "rotated.mp4", "trimmed_without_reencoding.mp4"):
        with pytest.raises(InputError, match="decord would misread"):
            list(read_frames(clip, times_s, decoder="decord"))
    else:
        ours, theirs = (read_frames(clip, times_s, decoder=x) for x in ("pyav", "decord"))
        assert list(map(frame_number, ours)) == list(map(frame_number, theirs))


@pytest.mark.parametrize(
    ("options", "expected_s"),
    [
        ({"count": 3}, [0, 5.75, 11.75]),
        ({"fps": 1, "window": Interval(2, 4.2)}, [2, 3, 4]),
        ({"fps": 1, "count": 2}, [0, 11.75]),
        ({"fps": 100, "window": Interval(1, 1.5)}, [1, 1.25, 1.5]),
        ({"count": 4, "window": Interval(3.1, 3.2)}, [3]),
    ],
)
def test_sampling(clip, options, expected_s):
    assert frame_times(clip, **options).tolist() == expected_s


def test_a_part_of_a_file_has_its_own_clock(clip):
    part = Clip(clip.path, 5, 6)
    assert frame_times(part).tolist() == [0, 0.25, 0.5, 0.75]
    assert (next(read_frames(part, [0.25])) == next(read_frames(clip, [5.25]))).all()


def test_seeking_gives_the_frames_of_plain_decoding(tmp_path):
    clip = Clip(write_video(tmp_path / "long.mp4", count=900, fps=30))
    with av.open(str(clip.path)) as container:
        plain = [frame.to_ndarray(format="rgb24")[0, 0] for frame in container.decode(video=0)]
    wanted = [3, 4, 610, 899]
    found = [picture[0, 0] for picture in read_frames(clip, np.divide(wanted, 30))]
    assert np.abs(np.array(found, int) - np.array(plain)[wanted]).max() <= 3


@pytest.mark.parametrize(("count", "fps"), [(1, 25), (4, 0.5)])
def test_very_short_and_very_slow_videos(tmp_path, count, fps):
    clip = Clip(write_video(tmp_path / "a b: é.mp4", count, fps))
    times_s = frame_times(clip, count=24)
    assert times_s.tolist() == [index / fps for index in range(count)]
    assert len(list(read_frames(clip, times_s, (32, 16)))) == count
    assert clip.duration_s == pytest.approx(count / fps)


def write_audio(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])


def write_cut(path):
    data = write_video(path, count=200).read_bytes()
    path.write_bytes(data[: len(data) * 3 // 4])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such video"),
        (lambda path: path.touch(), "cannot be read as a video"),
        (write_audio, "no video stream"),
        (write_cut, "cut short"),
        (lambda path: write_video(path, 1, size_wh=(8200, 16)), "side over 8192"),
    ],
)
def test_a_broken_video_is_named(tmp_path, write, cause):
    write(path := tmp_path / "broken.mp4")
    with pytest.raises(InputError, match=rf"broken\.mp4.*{cause}"):
        frame_times(Clip(path), count=4)


@pytest.mark.parametrize("decoder", ["pyav", "decord"])
def test_a_late_frame_of_an_old_encoder_is_the_one_that_a_player_shows(reference, decoder):
    """Old x264 wrote 4:4:4 wrongly, and only the first packet says that it was the encoder."""
    if decoder == "decord":
        pytest.importorskip("decord")
    clip, indices = Clip(reference / "data/mouse/unlabelled.mp4"), [400, 900]
    with av.open(clip.path) as container:
        shown = zip(range(901), container.decode(video=0), strict=False)
        played = [frame.to_ndarray(format="rgb24") for i, frame in shown if i in indices]
    read = list(read_frames(clip, frame_times(clip)[indices], clip.size_wh, decoder))
    assert np.abs(np.array(read, float) - played).mean() < 2
