"""The inner step of cone-beam projection and backprojection, as vector code.

A cone only stretches a line along z, by a factor near 1. So a vector's lanes all lie between a
few shifted copies of the line, and need no gather, which is slow on AVX2 and missing on ARM.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sinospect.tomography.lanes import LANES, RUN, add_lerp, instruction, splat

_FLOAT = ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_BITS = 23
_ONE = 1 << _BITS


def stretch_margin(step: float) -> int:
    """Return how far to either side of its places `add_stretched` may read."""
    return int(LANES * abs(step - 1)) + RUN + 2


@instruction
def add_stretched(
    _: Any, target: Any, line: Any, source: Any, pair: Any, weights: Any, start: Any, step: Any
) -> Any:
    """Add two of the `source`'s lines, read at `start + k * step`, to each value k of a line.

    Both arrays are 2D, contiguous and float32, and `target`'s width is a multiple of LANES. The
    lines are `pair` and the next, mixed by the two `weights`. Nothing checks the bounds.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def row(array: int) -> tuple[Any, Any]:
            whole = context.make_array(signature.args[array])(context, builder, arguments[array])
            width = builder.extract_value(whole.shape, 1)
            return builder.gep(whole.data, [builder.mul(arguments[array + 1], width)]), width

        (out, count), (left, width) = row(0), row(2)
        shares = [builder.extract_value(arguments[4], k) for k in (0, 1)]
        lines = list(zip((left, builder.gep(left, [width])), shares, strict=True))
        stretch = _Stretch(builder, out, count, lines, *arguments[5:])
        far, done = builder.append_basic_block(), builder.append_basic_block()
        choice = builder.switch(stretch.spread, far)
        for spread in range(RUN - 1):
            block = builder.append_basic_block()
            choice.add_case(spread, block)
            builder.position_at_end(block)
            stretch.add(spread)
            builder.branch(done)
        builder.position_at_end(far)
        stretch.add(None)
        builder.branch(done)
        builder.position_at_end(done)

    two = types.UniTuple(types.float32, 2)
    return types.void(target, types.intp, source, types.intp, two, *[types.float32] * 2), generate


class _Stretch:
    """Writes the code. Over one vector, the places drift from the lanes by `spread` or more.

    Places are whole numbers of 1 / _ONE, which keeps their sums off the floating-point units.
    """

    def __init__(
        self, builder: Any, out: Any, count: Any, lines: Any, start: Any, step: Any
    ) -> None:
        self.builder, self.out, self.count, self.lines = builder, out, count, lines
        index = count.type
        start, step = (
            builder.fptosi(builder.fmul(each, _FLOAT(_ONE)), index) for each in (start, step)
        )
        drift = builder.sub(step, index(_ONE))
        span = builder.mul(drift, index(LANES - 1))
        shrinks = builder.icmp_signed("<", span, index(0))
        lag = builder.select(shrinks, span, index(0))
        self.ramp = builder.mul(self._lanes(drift), _INTS(list(range(LANES))))
        self.lag, self.lowest, self.stride = (
            lag,
            builder.add(start, lag),
            builder.mul(step, index(LANES)),
        )
        self.spread = builder.ashr(builder.select(shrinks, builder.neg(span), span), index(_BITS))

    def add(self, spread: int | None) -> None:
        """Give each lane the two copies that it lies between, and interpolate."""
        builder, index = self.builder, self.count.type
        lowest = cgutils.alloca_once_value(builder, self.lowest)
        with cgutils.for_range_slice(builder, index(0), self.count, index(LANES)) as (block, _):
            place, target = builder.load(lowest), self._at(self.out, block, LANES)
            builder.store(builder.add(place, self.stride), lowest)
            first = builder.ashr(place, index(_BITS))
            ahead = builder.sub(builder.and_(place, index(_ONE - 1)), self.lag)
            places = builder.add(self.ramp, self._lanes(ahead))
            low, high = (
                self._far(first, places) if spread is None else self._near(first, places, spread)
            )
            # A place's last bits, under the exponent of 1.0, are 1 + its fraction.
            bits = builder.or_(builder.and_(places, _INTS(_ONE - 1)), _INTS(127 << _BITS))
            fraction = builder.fsub(builder.bitcast(bits, _FLOATS), _FLOATS(1))
            add_lerp(builder, target, low, high, fraction)

    def _near(self, first: Any, places: Any, spread: int) -> Any:
        """The copies are shifted in registers, out of one vector and the run that follows it."""
        builder, head = self.builder, self._mixed(first, LANES)
        tail = self._mixed(builder.add(first, first.type(LANES)), RUN)
        tail = builder.shuffle_vector(tail, tail.type(ir.Undefined), _INTS(list(range(LANES))))
        copies = [
            builder.shuffle_vector(head, tail, _INTS(list(range(shift, shift + LANES))))
            for shift in range(spread + 3)
        ]
        pair = copies[:2]
        for shift in range(1, spread + 2):
            pair = self._chosen(places, first.type(shift), copies[shift : shift + 2], pair)
        return pair

    def _far(self, first: Any, places: Any) -> Any:
        builder, index = self.builder, first.type
        slots = [cgutils.alloca_once_value(builder, _FLOATS(0)) for _ in range(2)]
        with cgutils.for_range(builder, builder.add(self.spread, index(2))) as loop:
            offset = builder.add(first, loop.index)
            copies = [self._mixed(builder.add(offset, index(k)), LANES) for k in (0, 1)]
            pair = self._chosen(places, loop.index, copies, map(builder.load, slots))
            for value, slot in zip(pair, slots, strict=True):
                builder.store(value, slot)
        return [builder.load(slot) for slot in slots]

    def _chosen(self, places: Any, shift: Any, copies: Any, others: Any) -> Any:
        """Take `copies` in the lanes whose places have reached `shift`."""
        builder = self.builder
        reached = builder.icmp_signed(
            ">=", places, self._lanes(builder.mul(shift, shift.type(_ONE)))
        )
        return [builder.select(reached, *each) for each in zip(copies, others, strict=True)]

    def _lanes(self, number: Any) -> Any:
        return splat(self.builder, self.builder.trunc(number, _INTS.element), LANES)

    def _mixed(self, offset: Any, lanes: int) -> Any:
        builder = self.builder
        one, other = (
            builder.fmul(
                builder.load(self._at(data, offset, lanes), align=4),
                splat(builder, share, lanes),
                flags=("contract",),
            )
            for data, share in self.lines
        )
        return builder.fadd(one, other, flags=("contract",))

    def _at(self, data: Any, offset: Any, lanes: int) -> Any:
        address = self.builder.gep(data, [offset])
        return self.builder.bitcast(address, ir.VectorType(_FLOAT, lanes).as_pointer())
