"""Stand-ins for Know-Show's five scenarios, in the layout of release 1.1."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from stg.data.decode import Picture
from stg.data.demo.paint import Colour, backdrop, envelope, place, sprite, wander
from stg.data.files import write_json_lines
from stg.data.readers.knowshow import FILES
from stg.data.types import Box, Floats, Interval, Task
from stg.data.video import write_mp4

SIZE_WH, FPS, DURATION_S = (480, 270), 8, 20
TIMES_S = np.arange(DURATION_S * FPS) / FPS
Shape = tuple[tuple[Box, ...], tuple[Box, ...]]  # ellipses and bars
PERSON: Shape = (
    ((30, 0, 70, 22),),
    ((22, 22, 78, 62), (0, 25, 100, 33), (24, 62, 45, 100), (55, 62, 76, 100)),
)
HAND: Shape = ((5, 35, 95, 100),), tuple((x, 0, x + 15, 60) for x in (10, 32, 54, 76))
OBJECTS: dict[str, tuple[Shape, Colour]] = {
    "red cup": ((((55, 25, 100, 75),), ((0, 0, 72, 100),)), (235, 50, 45)),
    "blue book": (((), ((10, 0, 90, 100),)), (50, 90, 235)),
    "yellow ball": ((((0, 0, 100, 100),), ()), (250, 220, 40)),
    "green bottle": (((), ((25, 35, 75, 100), (40, 0, 60, 40))), (40, 190, 80)),
}
ORDINALS = ("first", "second", "last")
Row = tuple[Task, dict[str, Any]]


def generate(root: Path, seed: int, videos: int) -> None:
    rows: dict[Task, list[dict[str, Any]]] = defaultdict(list)
    for number in range(videos):
        for first_person in (False, True):
            rng = np.random.default_rng([seed, number, first_person])
            name = f"{'hands' if first_person else 'room'}{number:02d}"
            for task, row in _film(root / "videos" / f"{name}.mp4", rng, first_person):
                rows[task].append({"question_id": f"demo_{task}_{len(rows[task]) + 1}", **row})
    for task, task_rows in rows.items():
        write_json_lines(root / FILES[task], task_rows)


def _film(path: Path, rng: Generator, first_person: bool) -> Iterator[Row]:
    """Two people, or two hands, lift three of four objects in a random order."""
    names = [str(name) for name in rng.permutation(list(OBJECTS))]
    gaps_s = np.cumsum(rng.dirichlet(np.ones(4)) * (DURATION_S - 3 * 4))
    starts_s = np.round(gaps_s[:3] + 4 * np.arange(3))
    windows = [Interval(float(x), float(x) + round(rng.uniform(2, 3.5), 1)) for x in starts_s]

    shape, actor_wh, home_y = (HAND, (70, 85), 220) if first_person else (PERSON, (70, 160), 150)
    actors_xy = [(x, home_y) + wander(rng, TIMES_S) * (60, 14) for x in (110, 370)]
    rests_xy = np.stack([rng.permutation(4) * 105 + 80, rng.uniform(130, 235, 4)], 1)
    objects_xy = [
        np.tile(rest_xy - (0, 80 * first_person), (len(TIMES_S), 1)) for rest_xy in rests_xy
    ]
    lifters = [int(rest_x > SIZE_WH[0] / 2) for rest_x, _ in rests_xy[:3]]
    for index, (window, actor) in enumerate(zip(windows, lifters, strict=True)):
        near = envelope(TIMES_S, Interval(window.start_s - 0.4, window.end_s + 0.4), 0.6)[:, None]
        objects_xy[index][:, 1] -= 45 * envelope(TIMES_S, window, 0.4)
        grip_xy = objects_xy[index] + (35 if actor else -35, 30)
        actors_xy[actor] += near * (1, first_person) * (grip_xy - actors_xy[actor])

    shirts = [(230, 130, 40), (150, 70, 190)][:: rng.choice([-1, 1])]
    colours = [(235, 185, 150)] * 2 if first_person else shirts
    cast = [
        (sprite(rng, *shape, c), xy, actor_wh) for c, xy in zip(colours, actors_xy, strict=True)
    ]
    for name, xy in zip(names, objects_xy, strict=True):
        cast.append((sprite(rng, *OBJECTS[name][0], OBJECTS[name][1]), xy, (46, 46)))
    tones = ((95, 60, 35), (165, 120, 75)) if first_person else ((130, 130, 120), (215, 210, 195))
    ground = backdrop(rng, SIZE_WH, *tones)
    boxes = np.zeros((len(cast), len(TIMES_S), 4))

    def frames() -> Iterator[tuple[float, Picture]]:
        for t, time_s in enumerate(TIMES_S):
            frame = ground.copy()
            for index, (image, xy, size_wh) in enumerate(cast):
                boxes[index, t] = place(frame, image, xy[t], np.array(size_wh))
            yield time_s, np.asarray(frame)

    write_mp4(path, frames(), FPS)
    actions = [f"lifting the {name}" for name in names[:3]]
    for index, window in enumerate(windows):
        during = boxes[:, (window.start_s <= TIMES_S) & (window.end_s >= TIMES_S)][:, ::4]
        if first_person:
            yield _hand_row(path.stem, names[index], window, during[[0, 1, 2 + index]])
            continue
        options = ", ".join(rng.permutation(actions))
        question = f"Which action starts {ORDINALS[index]}, and at what time: {options}?"
        answer = {"action": actions[index].capitalize(), "time": f"{window.start_s:.2f}s"}
        yield "tgr", {"video_id": path.name, "question": question, "answer": answer}
        yield from _room_rows(path.name, names[index], window, during[[lifters[index], 2 + index]])


def _room_rows(video: str, name: str, window: Interval, boxes_xyxy: Floats) -> Iterator[Row]:
    def row(question: str, **boxes: Any) -> dict[str, Any]:
        answer = {"start_time": window.start_s, "end_time": window.end_s, **boxes}
        return {"video_id": video, "question": question, "answer": answer}

    person, thing = boxes_xyxy.tolist()
    yield "pgr", row(f"Locate the person while they are lifting the {name}.", person_bbox=person)
    yield "ogr", row(f"Locate the {name} while someone is lifting it.", object_bbox=thing)
    both = {"agent_bbox": person, "person": person, "object_bbox": thing, name: thing}
    yield "pocogr", row(f"Locate the person and the {name} while they are lifting it.", **both)


def _hand_row(clip: str, name: str, window: Interval, boxes_xyxy: Floats) -> Row:
    entities = ["left_hand", "right_hand", name]
    return "hocogr", {
        "video_id": f"whole-{clip}",
        "clip_uids": [clip],
        "question": f"Locate both hands and the {name} while the camera wearer is lifting it.",
        "objects": entities,
        "bboxes": dict(zip(entities, boxes_xyxy.tolist(), strict=True)),
        "durations": [list(window)],
    }
