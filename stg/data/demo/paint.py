"""Textures, sprites and smooth motion for the demo scenes."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from stg.data.types import Box, Floats, Interval

Colour = tuple[int, int, int]
SPRITE_PX = 128


def texture(rng: Generator, size_wh: tuple[int, int], dark: Colour, light: Colour) -> Image.Image:
    """Cloudy noise between two colours."""
    level = np.zeros(size_wh[::-1])
    for cells, weight in ((4, 0.4), (12, 0.3), (40, 0.2), (110, 0.1)):
        noise = Image.fromarray(rng.random((cells, cells), np.float32))
        level += weight * np.asarray(noise.resize(size_wh, Image.Resampling.BICUBIC))
    mix = np.clip((level - 0.5) * 2.5 + 0.5, 0, 1)[..., None]
    return Image.fromarray((np.array(dark) * (1 - mix) + np.array(light) * mix).astype(np.uint8))


def backdrop(
    rng: Generator, size_wh: tuple[int, int], dark: Colour, light: Colour, ruling_px: int = 0
) -> Image.Image:
    """A texture with clutter and, optionally, ruled lines."""
    image = texture(rng, size_wh, dark, light)
    draw = ImageDraw.Draw(image, "RGBA")
    for x in range(int(rng.integers(40)), size_wh[0], ruling_px) if ruling_px else ():
        draw.line([x, 0, x, size_wh[1]], (235, 235, 225, 130), 2)
    for _ in range(14):
        corner, extent = rng.random(2) * size_wh, rng.uniform(6, 34, 2)
        shape = draw.ellipse if rng.random() < 0.5 else draw.rectangle
        shape([*corner, *(corner + extent)], (*map(int, rng.integers(30, 220, 3)), 110))
    return image


def sprite(
    rng: Generator, ellipses: Sequence[Box], bars: Sequence[Box], colour: Colour, marking: str = ""
) -> Image.Image:
    """A textured body made of shapes on a 100 × 100 grid, plain, striped or spotted."""
    size_wh = (SPRITE_PX, SPRITE_PX)
    red, green, blue = (int(x * 0.7) for x in colour)
    body = texture(rng, size_wh, (red, green, blue), colour)
    draw = ImageDraw.Draw(body)
    for x in range(10, SPRITE_PX, 26):
        if marking == "striped":
            draw.rectangle([x, 0, x + 8, SPRITE_PX], (30, 25, 25))
        for y in range(10, SPRITE_PX, 26) if marking == "spotted" else ():
            draw.ellipse([x, y, x + 13, y + 13], (250, 245, 235))
    mask = Image.new("L", size_wh)
    outline = ImageDraw.Draw(mask)
    for shape, boxes in ((outline.ellipse, ellipses), (outline.rectangle, bars)):
        for box in boxes:
            shape([x * SPRITE_PX / 100 for x in box], 255)
    body.putalpha(mask)
    return body


def place(
    frame: Image.Image, image: Image.Image, centre_xy: Floats, size_wh: Floats, degrees: float = 0
) -> list[float]:
    """Paint a sprite, and return the tight box of what lies inside the frame."""
    width, height = np.maximum(size_wh, 2).astype(int).tolist()
    image = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=1.5)
    image = image.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    left, top = np.round(centre_xy - np.array(image.size) / 2).astype(int).tolist()
    frame.paste(image, (left, top), image)
    box = np.add(image.getchannel("A").getbbox() or (0, 0, 0, 0), [left, top] * 2)
    return np.clip(box, 0, frame.size * 2).tolist()


def wander(rng: Generator, times_s: Floats, axes: int = 2) -> Floats:
    """(times, axes) slow, smooth drift within -1 to 1."""
    rates, phases = rng.uniform(0.2, 1.1, (3, axes)), rng.uniform(0, 7, (3, axes))
    return np.sin(times_s[:, None, None] * rates + phases).mean(1)


def envelope(times_s: Floats, event: Interval, ramp_s: float = 0.2) -> Floats:
    """1 during the event and 0 outside it, with short ramps just inside its ends."""
    inside_s = np.minimum(times_s - event.start_s, event.end_s - times_s)
    return np.clip(inside_s / ramp_s + 0.5, 0, 1)
