"""ICM for two labels under a Potts prior on 26 neighbours, which only moves borders."""

import itertools

import numpy as np

from sinospect.arrays import Ints, Mask

NEVER = 127
ROUNDS = 2
REACH_PX = 2 * ROUNDS + 1
"""No slice that is farther away has a say in a voxel's label."""


class Field:
    """The labels of a block, framed and in one line, and what each voxel's neighbours say.

    A neighbour that is empty votes 1, and one of material −1. A voxel wants to be empty if the
    votes are above its `bar`, an int8 that stands for the data.
    """

    def __init__(self, empty: Mask, bar: Ints) -> None:
        spins = np.pad(2 * empty.view(np.int8) - np.int8(1), 1)
        self._shape = _, height, width = spins.shape
        self._strides = height * width, width, 1
        self._spins, self._bar = spins.ravel(), np.pad(bar, 1, constant_values=NEVER).ravel()
        votes = self._spins
        for stride in self._strides:
            summed = votes.copy()
            summed[stride:] += votes[:-stride]
            summed[:-stride] += votes[stride:]
            votes = summed
        self._votes = np.subtract(votes, self._spins, out=votes)
        steps = np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ self._strides
        self._steps = steps[steps != 0]
        # How many voxels of the block lie within one step, along z and within a slice.
        z, y, x = (np.convolve(np.ones(size, np.int8), np.ones(3, np.int8)) for size in empty.shape)
        self._along, self._within = z, np.outer(y, x).ravel()
        rows, columns = np.arange(height, dtype=np.int8) & 1, np.arange(width, dtype=np.int8) & 1
        self._colours = (2 * rows[:, None] + columns).ravel()

    @property
    def empty(self) -> Mask:
        return self._spins.reshape(self._shape)[1:-1, 1:-1, 1:-1] > 0

    def _neighbours(self, places: Ints) -> Ints:
        z, within = np.divmod(places, self._strides[0])
        return self._along[z] * self._within[within] - np.int8(1)

    def _unstable(self, places: Ints) -> Ints:
        """Return, once each, those places that want the other label and have it beside them."""
        wanted = self._votes[places] > self._bar[places]
        places = np.sort(places[wanted != (self._spins[places] > 0)])
        on_border = self._votes[places] != self._spins[places] * self._neighbours(places)
        on_border[1:] &= places[1:] != places[:-1]
        return places[on_border]

    def _flip(self, places: Ints) -> None:
        self._spins[places] *= -1
        change = 2 * self._spins[places]
        np.add.at(self._votes, (places + self._steps[:, None]).ravel(), np.tile(change, 26))

    def relax(self, first_z: int) -> None:
        """Settle the even slices, then the odd ones, ROUNDS times. The block starts at `first_z`.

        Voxels of one colour, in slices of one parity, do not touch, and so change together.
        """
        plane = self._strides[0]
        in_plane = self._steps[9:17, None]
        for step in range(2 * ROUNDS if len(self._along) > 3 else 1):
            first = 1 + (first_z + step) % 2
            votes, bar, spins = (
                each.reshape(-1, plane)[first::2] for each in (self._votes, self._bar, self._spins)
            )
            found = np.flatnonzero((votes > bar) != (spins > 0))
            places = self._unstable(found + (found // plane + first) * plane)
            for colour in itertools.cycle(range(4)):
                if not len(places):
                    break
                chosen = self._colours[places % plane] == colour
                self._flip(flipped := places[chosen])
                places = self._unstable(np.r_[places[~chosen], (flipped + in_plane).ravel()])

    def drop_strays(self) -> None:
        """Fill each voxel that meets other empty ones, but by no face: it would count as a void."""
        empty = self._spins > 0
        joined = np.zeros_like(empty)
        for stride in self._strides:
            joined[stride:] |= empty[:-stride]
            joined[:-stride] |= empty[stride:]
        places = np.flatnonzero(empty > joined)
        places = places[self._within[places % self._strides[0]] == 9]
        self._flip(places[self._votes[places] > -self._neighbours(places)])
