"""The stretch of a video file that a query is about."""

from dataclasses import dataclass
from pathlib import Path

from stg.data.probe import probe


@dataclass(frozen=True)
class Clip:
    """A video, or a part of one, whose clock starts at zero on its first displayed frame.

    The `declared_` fields are what the dataset says of the clip. They let it be scored without
    the file, and keep its labels right if the user's copy has another resolution.
    """

    path: Path
    file_start_s: float = 0.0
    file_end_s: float | None = None  # excluded; None is the end of the file
    declared_size_wh: tuple[int, int] | None = None
    declared_duration_s: float | None = None
    declared_fps: float | None = None

    @property
    def size_wh(self) -> tuple[int, int]:
        """The upright frame in whose pixels every box of this clip is given."""
        return self.declared_size_wh or probe(self.path).size_wh

    @property
    def duration_s(self) -> float:
        if self.declared_duration_s is not None:
            return self.declared_duration_s
        end_s = probe(self.path).duration_s if self.file_end_s is None else self.file_end_s
        return end_s - self.file_start_s

    @property
    def fps(self) -> float:
        return self.declared_fps or probe(self.path).fps
