"""Turns, mirrors and elastic warps of a patch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wildfire_pipeline.samples.scaling import VECTORS

# A warp moves pixels by about this share of the patch, smoothly between 4 × 4 anchors.
WARP_SHARE = 0.04
ANCHORS = 4


@dataclass
class Move:
    """Quarter turns anticlockwise, then an east-west mirror, then a shift of each pixel as (2, lat, lon)."""

    turns: int = 0
    mirrored: bool = False
    shift: np.ndarray | None = None

    @classmethod
    def draw(cls, kinds: Collection[str], size: int, rng: np.random.Generator) -> Self:
        move = cls(int(rng.integers(4)) * ("turns" in kinds), bool(rng.integers(2)) and "mirrors" in kinds)
        if "elastic" in kinds:
            spread = np.maximum(1 - abs(np.linspace(0, ANCHORS - 1, size)[:, None] - np.arange(ANCHORS)), 0)
            move.shift = spread @ rng.normal(0, WARP_SHARE * size, (2, ANCHORS, ANCHORS)) @ spread.T
        return move

    def sources(self, size: int) -> np.ndarray:
        """The pixel that each pixel is taken from. Values are never mixed, so classes stay classes."""
        pixels = np.rot90(np.arange(size * size).reshape(size, size), self.turns)
        pixels = pixels[:, ::-1] if self.mirrored else pixels
        if self.shift is not None:
            pixels = pixels[tuple(np.rint(np.indices((size, size)) + self.shift).clip(0, size - 1).astype(int))]
        return pixels.flatten()

    def channels(self, names: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """The channel that each is read from, and its sign, so that wind and aspect turn with the picture."""
        sources = {name: (name, 1) for name in names}
        for pair in VECTORS:
            if set(pair) <= sources.keys():
                east, north = (sources[name] for name in pair)
                for _ in range(self.turns):
                    east, north = (north[0], -north[1]), east
                sources |= {pair[0]: (east[0], -east[1] if self.mirrored else east[1]), pair[1]: north}
        return [name for name, _ in sources.values()], np.array([sign for _, sign in sources.values()], np.float32)
