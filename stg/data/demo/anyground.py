"""Five stand-in domains in AnyGroundBench's layout.

Each video shows three look-alike actors throughout, two of which share a marking. A query names
a marking and an action. That action is also performed by an actor with the other marking, and
the same actor performs other actions, so neither presence nor motion alone finds the event.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import ImageEnhance

from stg.data.decode import Picture
from stg.data.demo.paint import Colour, backdrop, envelope, place, sprite, wander
from stg.data.files import write_json
from stg.data.readers.anyground import STVG_LABEL, SVG_LABEL
from stg.data.types import Box, Floats, Interval
from stg.data.video import write_mp4

SIZE_WH, FPS, DURATION_S = (384, 256), 10, 14
MARKINGS = ("striped", "spotted")
PHRASINGS = ("The {} {} {}.", "A {} {} {}.", "When the {} {} {}.")
DURATION_BINS_S, DURATION_SHARES = ((0.6, 0.9), (1.0, 1.9), (2.0, 2.9), (3.0, 4.5)), (4, 4, 6, 6)
ACTOR_SIDES_PX = (46, 72, 112)  # small, medium and large boxes


class Domain(NamedTuple):
    noun: str
    ground: tuple[Colour, Colour]
    ruling_px: int
    colour: Colour
    ellipses: tuple[Box, ...]
    bars: tuple[Box, ...]
    actions: dict[str, str]  # motion -> its words


DOMAINS = {
    "animal": Domain(
        "beetle", ((92, 70, 40), (170, 150, 100)), 0, (205, 120, 50),
        ((18, 22, 82, 100), (34, 0, 66, 32)), ((0, 40, 100, 46), (0, 70, 100, 76)),
        {"spin": "spins around", "swell": "puffs itself up"},
    ),
    "industry": Domain(
        "gear", ((60, 66, 76), (135, 142, 150)), 0, (215, 180, 70),
        ((12, 12, 88, 88),), ((40, 0, 60, 100), (0, 40, 100, 60)),
        {"glow": "lights up", "shake": "rattles"},
    ),
    "sports": Domain(
        "player", ((30, 95, 40), (80, 150, 65)), 96, (90, 130, 235),
        ((34, 0, 66, 28),),
        ((22, 26, 78, 68), (0, 30, 100, 42), (24, 68, 44, 100), (56, 68, 76, 100)),
        {"dash": "sprints up and down", "spin": "does cartwheels"},
    ),
    "surgery": Domain(
        "clamp", ((120, 35, 45), (215, 120, 115)), 0, (175, 200, 210),
        (), ((0, 0, 24, 70), (76, 0, 100, 70), (0, 50, 100, 78), (38, 70, 62, 100)),
        {"swell": "opens wide", "shake": "trembles"},
    ),
    "safety": Domain(
        "car", ((35, 35, 40), (90, 90, 95)), 128, (220, 70, 65),
        ((8, 68, 38, 100), (62, 68, 92, 100)), ((0, 36, 100, 82), (22, 4, 78, 40)),
        {"dash": "swerves across the road", "glow": "flashes its lights"},
    ),
}  # fmt: skip


class Event(NamedTuple):
    actor: int
    motion: str
    interval: Interval


def generate(root: Path, seed: int, test_videos: int, train_videos: int) -> None:
    def film(job: tuple[str, str, int]) -> list[dict[str, dict[str, Any]]]:
        name, split, number = job
        rng = np.random.default_rng([seed, list(DOMAINS).index(name), split == "test", number])
        path = root / name / "videos/clips" / f"{split}_{number:02d}.mp4"
        return list(_film(path, DOMAINS[name], rng, ACTOR_SIDES_PX[number % 3 :] + ACTOR_SIDES_PX))

    counts = {"train": train_videos, "test": test_videos}
    jobs = [
        (name, split, n) for name, split in product(DOMAINS, counts) for n in range(counts[split])
    ]
    files: dict[Path, dict[str, Any]] = defaultdict(dict)
    with ThreadPoolExecutor(4) as pool:
        for (name, split, _), queries in zip(jobs, pool.map(film, jobs), strict=True):
            for entries, prefix in product(queries, ("t", "s", "st")):
                file = files[root / name / f"meta-data/{prefix}_{split}.json"]
                file[f"{split}_{len(file)}"] = entries[prefix]
    for path, content in files.items():
        write_json(path, content)


def _events(rng: Generator, domain: Domain, markings: list[int]) -> list[Event]:
    """Every marking performs every action once. An actor does one thing at a time."""
    events: list[Event] = []
    shares = np.array(DURATION_SHARES) / sum(DURATION_SHARES)
    for marking, motion in product(range(len(MARKINGS)), domain.actions):
        actor = int(rng.choice(np.flatnonzero(np.equal(markings, marking))))
        duration_s = round(rng.uniform(*rng.choice(DURATION_BINS_S, p=shares)), 1)
        starts_s = np.arange(3, round((DURATION_S - duration_s - 0.3) * FPS)) / FPS
        for other in (event.interval for event in events if event.actor == actor):
            clear = (starts_s > other.end_s + 0.2) | (starts_s + duration_s < other.start_s - 0.2)
            starts_s = starts_s[clear] if clear.any() else starts_s[:1]
        start_s = float(rng.choice(starts_s))
        events.append(Event(actor, motion, Interval(start_s, round(start_s + duration_s, 1))))
    return [events[index] for index in rng.permutation(len(events))]


def _poses(
    rng: Generator, times_s: Floats, side_px: float, home_x: float, events: list[Event]
) -> Floats:
    """(times, 5): centre x and y, side, degrees and brightness of one actor."""
    drift = wander(rng, times_s, 4)
    room_y = SIZE_WH[1] / 2 - side_px * 0.6
    x, y = home_x + drift[:, 0] * (75 - side_px / 2), SIZE_WH[1] / 2 + drift[:, 1] * room_y
    side, degrees, light = side_px * (1 + 0.06 * drift[:, 2]), 14 * drift[:, 3], 1 + 0 * x
    for _, motion, interval in events:
        on, since_s = envelope(times_s, interval), times_s - interval.start_s
        vigour = rng.uniform(0.8, 1.2)
        if motion == "spin":
            turns = max(1, round(interval.duration_s * 0.8 * vigour))
            degrees += 360 * turns * np.clip(since_s / interval.duration_s, 0, 1)
        elif motion == "swell":
            side *= 1 + on * vigour * (0.3 + 0.05 * np.sin(5 * since_s))
        elif motion == "glow":
            light += on * vigour * (0.6 + 0.2 * np.sin(9 * since_s))
        elif motion == "shake":
            x += on * vigour * side_px * 0.1 * np.sin(23 * since_s + 1)
        else:
            y += on * (SIZE_WH[1] / 2 + room_y * 0.8 * np.sin(3.2 * vigour * since_s) - y)
    return np.stack([x, y, side, degrees, light], 1)


def _film(
    path: Path, domain: Domain, rng: Generator, sides_px: tuple[int, ...]
) -> Iterator[dict[str, dict[str, Any]]]:
    """Write one video, and yield each query's entries for the three tasks."""
    times_s = np.arange(DURATION_S * FPS) / FPS
    markings = rng.permutation([0, 1, int(rng.integers(2))]).tolist()
    events = _events(rng, domain, markings)
    actors = []
    for index, marking in enumerate(markings):
        red, green, blue = np.clip(domain.colour + rng.integers(-20, 20, 3), 0, 255).tolist()
        body = sprite(rng, domain.ellipses, domain.bars, (red, green, blue), MARKINGS[marking])
        side_px = sides_px[int(rng.random() < 0.25)] * rng.uniform(0.9, 1.1)
        own = [event for event in events if event.actor == index]
        actors.append((body, _poses(rng, times_s, side_px, SIZE_WH[0] * (0.2 + 0.3 * index), own)))
    ground = backdrop(rng, (SIZE_WH[0] + 40, SIZE_WH[1] + 40), *domain.ground, domain.ruling_px)
    camera_xy = (20 + 14 * wander(rng, times_s)).astype(int).tolist()
    boxes = np.zeros((len(actors), len(times_s), 4))

    def frames() -> Iterator[tuple[float, Picture]]:
        for t, (left, top) in enumerate(camera_xy):
            frame = ground.crop((left, top, left + SIZE_WH[0], top + SIZE_WH[1]))
            for index, (body, poses) in enumerate(actors):
                side, degrees, light = poses[t, 2:]
                lit = body if light == 1 else ImageEnhance.Brightness(body).enhance(light)
                boxes[index, t] = place(frame, lit, poses[t, :2], np.full(2, side), degrees)
            yield times_s[t], np.asarray(frame)

    write_mp4(path, frames(), FPS)
    for number, (actor, motion, interval) in enumerate(events):
        words = MARKINGS[markings[actor]], domain.noun, domain.actions[motion]
        text = PHRASINGS[rng.integers(len(PHRASINGS))].format(*words)
        yield _entries(path.stem, number, text, interval, boxes[actor])


def _entries(
    video: str, number: int, text: str, interval: Interval, boxes_xyxy: Floats
) -> dict[str, dict[str, Any]]:
    def label(frames: list[int], keys: list[Any], scale: Floats, decimals: int) -> dict[str, Any]:
        boxes = np.round(boxes_xyxy[frames] * scale, decimals).tolist()
        return {"tubes": [{"tube_index": 0, "bbox": dict(zip(map(str, keys), boxes, strict=True))}]}

    first, last = (round(time_s * FPS) for time_s in interval)
    every, unit = list(range(first, last + 1)), 1 / np.array(SIZE_WH * 2)
    # As in the release: the first frame, then each whole second of the video or of the cut.
    thinned, cut = [frame for frame in every if frame == first or frame % FPS == 0], every[::FPS]
    temporal = {"video_name": video, "text": text, "temporal_range": "{} {}".format(*interval)}
    return {
        "t": temporal,
        "s": {
            "video_name": f"demo_{video}_{number}",
            "text": text,
            SVG_LABEL: label(cut, [frame - first for frame in cut], unit, 6),
        },
        "st": temporal
        | {
            "meta_info": {"fps": FPS, "width": SIZE_WH[0], "height": SIZE_WH[1]},
            "spatio_temporal_label": label(every, every, np.ones(4), 0),
            STVG_LABEL: label(thinned, [frame / FPS for frame in thinned], 1000 * unit, 3),
        },
    }
