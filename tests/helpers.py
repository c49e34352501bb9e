import json

from stg.data.video import frame_times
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


def complete(backend, requests):
    """Completions in the order of the requests. A fault is raised."""
    outcomes = dict(backend.complete(requests))
    for outcome in outcomes.values():
        if isinstance(outcome, Exception):
            raise outcome
    return [outcomes[index] for index in range(len(requests))]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
