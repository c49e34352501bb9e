"""A model's conventions for boxes and times. One object converts in both directions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stg.data.boxes import confine, rescale
from stg.data.types import Floats
from stg.models.settings import Convention

_Y_FIRST = [1, 0, 3, 2]


@dataclass(frozen=True)
class Dialect:
    size_wh: tuple[int, int]  # of the clip
    scale_wh: tuple[int, int] = (1000, 1000)  # the coordinates of the bottom right corner
    y_first: bool = False  # Gemini's order; it also writes times as MM:SS
    origin_s: float = 0.0  # the clip time that the model calls zero
    key_boxes: bool = False  # only key boxes were asked for, so the seconds between are filled in
    # Where times are numbers of frames or steps: the length of one, and the last that exists.
    step_s: float | None = None
    last_step: int | None = None
    clamp_steps: bool = False  # a box past the last step is moved there, not dropped

    @classmethod
    def of(
        cls,
        convention: Convention,
        size_wh: tuple[int, int],
        shown_wh: tuple[int, int],
        origin_s: float = 0.0,
        key_boxes: bool = False,
    ) -> "Dialect":
        order, scale = convention.split("-")
        scale_wh = shown_wh if scale == "pixels" else (int(scale), int(scale))
        return cls(size_wh, scale_wh, order == "yxyx", origin_s, key_boxes)

    @property
    def box_key(self) -> str:
        return "box_2d" if self.y_first else "bbox_2d"

    @property
    def box_limits(self) -> list[int]:
        return [*self.scale_wh[:: -1 if self.y_first else 1]] * 2

    @property
    def fractional(self) -> bool:
        return max(self.scale_wh) == 1

    def write_box(self, box_xyxy: ArrayLike) -> list[float]:
        box = confine(rescale(box_xyxy, self.size_wh, self.scale_wh), self.scale_wh)
        box = box[_Y_FIRST] if self.y_first else box
        return (box.round(3) if self.fractional else box.round().astype(int)).tolist()

    def read_boxes(self, rows: ArrayLike) -> Floats:
        """(n, 4) as written -> xyxy pixels of the clip.

        The declared scale holds, unless the numbers cannot be on it: fractions that all lie
        around 0 to 1 in place of large numbers, or the reverse.
        """
        boxes, scale_wh = np.asarray(rows, float), self.scale_wh
        if not self.fractional and np.abs(boxes).max() < 2 and (boxes % 1).any():
            scale_wh = (1, 1)
        elif self.fractional and np.median(boxes.max(1)) > 10:
            scale_wh = (1000, 1000)
        boxes = boxes[:, _Y_FIRST] if self.y_first else boxes
        return rescale(boxes, scale_wh, self.size_wh)

    def write_time(self, time_s: float) -> float | str:
        told_s = round(max(0.0, float(time_s) - self.origin_s), 1)
        if not self.y_first:
            return told_s
        return "{:02.0f}:{:04.1f}".format(*divmod(told_s, 60)).removesuffix(".0")

    def read_time(self, value: float, is_step: bool, clamp: bool = False) -> float | None:
        """Clip time; None for a step that does not exist."""
        if self.step_s is None or not is_step:
            return self.origin_s + value
        step = round(value)
        if self.last_step is not None and not 0 <= step <= self.last_step:
            if not (clamp or self.clamp_steps):
                return None
            step = min(max(step, 0), self.last_step)
        return self.origin_s + step * self.step_s
