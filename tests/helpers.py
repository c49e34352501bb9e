import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy as np

from stg.data.clip import Clip
from stg.data.types import Query
from stg.data.video import frame_times, write_mp4
from stg.models.backend import open_backend
from stg.models.card import describe
from stg.models.request import Message, VideoPart
from stg.models.settings import ModelSettings

DEMO = "demo:anyground,test_videos=1,train_videos=2"
DEMO_KNOWSHOW = "demo:knowshow,test_videos=2"


def engine_for(model, **settings):
    return open_backend(ModelSettings(model=model, **{"device": "cpu"} | settings))


def video_part(model, clip, fps=1, window=(0, 3), long_side=128, **fields):
    size_wh = describe(ModelSettings(model=model)).shown_size(clip.size_wh, long_side, None)
    times_s = tuple(frame_times(clip, fps=fps, window=window).tolist())
    return VideoPart(clip, times_s, size_wh, origin_s=window[0], **fields)


def user(*parts):
    return Message("user", parts)


def assistant(text):
    return Message("assistant", (text,))


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write_video(path, count=8, fps=4, size_wh=(64, 48), seed=0):
    """Frames of one flat colour each."""
    colours = np.random.default_rng(seed).integers(0, 255, (count, 1, 1, 3), np.uint8)
    frames = (np.tile(colour, (*size_wh[::-1], 1)) for colour in colours)
    write_mp4(path, ((index / fps, frame) for index, frame in enumerate(frames)), fps)
    return path


def clip_row(id_, video="a.mp4", **fields):
    boxes = [{"time_s": time_s, "xyxy": [10, 10, 30, 40]} for time_s in (0.5, 1.5)]
    row = {"id": id_, "video": video, "query": f"query {id_}", "start_s": 0.5, "end_s": 1.5}
    return row | {"boxes": boxes} | fields


def small_dataset(folder, train=3, test=4):
    """A `clips:` dataset with a two-second video for each query."""
    rows = []
    for index in range(train + test):
        write_video(folder / f"v{index}.mp4", seed=index)
        split = "train" if index < train else "test"
        rows.append(clip_row(f"q{index}", f"v{index}.mp4", split=split))
    return f"clips:{write_lines(folder / 'dataset.jsonl', rows)}"


def edit_row(spec, id_, **fields):
    path = Path(spec.partition(":")[2])
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    write_lines(path, [row | fields if row["id"] == id_ else row for row in rows])


def query_of(task, size_wh=(1000, 1000), duration_s=60, **fields):
    clip = Clip(Path("absent.mp4"), 0, None, size_wh, duration_s, 25)
    return Query("q", task, "something happens", clip, **fields)


def stg_command(*arguments, **options):
    command = [sys.executable, "-m", "stg", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@contextmanager
def serving(handler):
    """The URL of a mock server on loopback."""
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port, process):
    while True:
        assert process.poll() is None, "the server has stopped"
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
