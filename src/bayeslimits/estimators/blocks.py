"""Groups of features that the sampler updates together: the likely ones, and each with its look-alikes."""

from __future__ import annotations

import numpy as np

from .directions import Directions
from .kernels import Floats, Indices
from .problem import Problem

#: Up to this many free features form one block, and the sampler is fully collapsed.
SINGLE_BLOCK = 128
_LEADING_BLOCK = 96
_NEIGHBOURHOOD = 64
_PACKED_BLOCK = 40
_MOST_ANCHORS = 150
_LEAST_ANCHOR_PROBABILITY = 0.05
_LEAST_CORRELATION = 0.45


class Blocks:
    """The blocks in use, with their Gram matrices at each node of the dense part's grid."""

    def __init__(self, problem: Problem, directions: Directions) -> None:
        self._problem, self._directions = problem, directions
        self._neighbours: dict[int, Indices] = {}
        self.covers_everything = problem.free.size <= SINGLE_BLOCK
        self._use([problem.free] if self.covers_everything and problem.free.size else [])

    def regroup(self, inclusion: Floats) -> None:
        """Build the blocks around the features that have been likely so far."""
        if self.covers_everything:
            return
        free = self._problem.free
        ranked = free[np.argsort(-inclusion[free], kind="stable")]
        anchors = ranked[:_MOST_ANCHORS]
        anchors = anchors[inclusion[anchors] >= min(_LEAST_ANCHOR_PROBABILITY, inclusion[ranked[4]])]
        self._find_neighbours(anchors)
        leading = ranked[: min(_LEADING_BLOCK, 16 + 2 * anchors.size)]
        self._use([np.sort(leading), *self._pack(anchors)])

    def grams(self, node: int) -> list[Floats]:
        """Each block's inner products, with the integrated directions removed."""
        if node not in self._grams:
            root = np.sqrt(self._directions.removed_at(node))
            parts = (self._directions.components[members, : root.size] * root for members in self.members)
            self._grams[node] = [raw - part @ part.T for raw, part in zip(self._raw, parts, strict=True)]
        return self._grams[node]

    def _use(self, members: list[Indices]) -> None:
        self.members = members
        self._raw = [self._problem.design.gram(block) for block in members]
        self._grams: dict[int, list[Floats]] = {}

    def _find_neighbours(self, anchors: Indices) -> None:
        new = np.array([anchor for anchor in anchors if anchor not in self._neighbours], dtype=np.intp)
        for anchor, correlations in self._problem.design.correlations(new):
            strength = np.abs(correlations)
            strength[self._problem.forced] = 0
            close = np.flatnonzero(strength > _LEAST_CORRELATION)
            # Rounded, so that ties are broken by position and not by rounding error.
            order = np.argsort(-strength[close].round(3), kind="stable")
            self._neighbours[anchor] = close[order[: 2 * _NEIGHBOURHOOD]]

    def _pack(self, anchors: Indices) -> list[Indices]:
        """Each anchor's neighbourhood, unless a block holds the core of it; small ones share a block."""
        size = _NEIGHBOURHOOD * (2 if anchors.size <= 20 else 1)
        blocks: list[set[int]] = []
        for anchor in anchors:
            close = self._neighbours[anchor][:size].tolist()
            core = close[: max(2, len(close) // 3)]
            if len(close) < 2 or any(block.issuperset(core) for block in blocks):
                continue
            if not blocks or len(blocks[-1].union(close)) > _PACKED_BLOCK:
                blocks.append(set())
            blocks[-1].update(close)
        return [np.array(sorted(block), dtype=np.intp) for block in blocks]
