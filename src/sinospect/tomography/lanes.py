"""The inner steps of projection and backprojection, as vector code that Numba would not find.

They take contiguous float32 arrays, and nothing checks their bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
RUN = 8

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _splat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _add_lerp(builder: Any, address: Any, low: Any, high: Any, fraction: Any) -> None:
    rise = builder.fmul(fraction, builder.fsub(high, low), flags=("contract",))
    total = builder.fadd(builder.load(address, align=4), low)
    builder.store(builder.fadd(total, rise, flags=("contract",)), address, align=4)


def _instruction(function: Any) -> Any:
    """`intrinsic`, whose own type keeps the first parameter that callers leave out."""
    return intrinsic(function)


@_instruction
def add_between(_: Any, target: Any, column: Any, line: Any, index: Any, fraction: Any) -> Any:
    """Add `line` at `index + fraction` to `target[column]`. Both are 1D, or (n, LANES)."""
    vector = ir.VectorType(_FLOAT, LANES if target.ndim == 2 else 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int, offset: int = 0) -> Any:
            data = _data(context, builder, signature.args[array], arguments[array])
            position = builder.add(arguments[array + 1], arguments[array + 1].type(offset))
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [position])

        low, high = (builder.load(address(2, offset), align=4) for offset in (0, 1))
        _add_lerp(builder, address(0), low, high, _splat(builder, arguments[4], vector.count))

    return types.void(target, types.intp, line, types.intp, types.float32), generate


@_instruction
def add_run(_: Any, target: Any, column: Any, view: Any, start: Any, step: Any, last: Any) -> Any:
    """Add `view` at `start + k * step`, kept within 0..`last`, to RUN values from `column` on."""
    floats, pair = ir.VectorType(_FLOAT, RUN), ir.IntType(64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first, stride, end = (_splat(builder, value, RUN) for value in arguments[3:])
        position = builder.fadd(first, builder.fmul(stride, floats(list(range(RUN)))))
        for test, bound in ((">", floats(None)), ("<", end)):
            position = builder.select(builder.fcmp_ordered(test, position, bound), position, bound)
        index = builder.fptosi(position, ir.VectorType(_INT, RUN))
        # One 64-bit load fetches a value together with its neighbour.
        source, pairs = _data(context, builder, view, arguments[2]), ir.VectorType(pair, RUN)(None)
        for lane in map(_INT, range(RUN)):
            offset = builder.zext(builder.extract_element(index, lane), pair)
            address = builder.bitcast(builder.gep(source, [offset]), pair.as_pointer())
            pairs = builder.insert_element(pairs, builder.load(address, align=4), lane)
        both = builder.bitcast(pairs, ir.VectorType(_FLOAT, 2 * RUN))
        low, high = (
            builder.shuffle_vector(both, both, index.type(list(range(odd, 2 * RUN, 2))))
            for odd in (0, 1)
        )
        address = builder.gep(_data(context, builder, target, arguments[0]), [arguments[1]])
        fraction = builder.fsub(position, builder.sitofp(index, floats))
        _add_lerp(builder, builder.bitcast(address, floats.as_pointer()), low, high, fraction)

    return types.void(target, types.intp, view, *[types.float32] * 3), generate


@_instruction
def add_complex(_: Any, target: Any, index: Any, weights: Any, start: Any, re: Any, im: Any) -> Any:
    """Add RUN `weights` from `start` on, times `re` and `im` in turn, to `target` from `index` on.

    Both count along the flattened array.
    """
    floats = ir.VectorType(_FLOAT, RUN)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int) -> Any:
            data = _data(context, builder, signature.args[array], arguments[array])
            return builder.bitcast(builder.gep(data, [arguments[array + 1]]), floats.as_pointer())

        turns = ir.VectorType(_INT, RUN)([0, RUN] * (RUN // 2))
        value = builder.shuffle_vector(*(_splat(builder, v, RUN) for v in arguments[4:]), turns)
        added = builder.fmul(builder.load(address(2), align=4), value, flags=("contract",))
        total = builder.fadd(builder.load(address(0), align=4), added, flags=("contract",))
        builder.store(total, address(0), align=4)

    return types.void(target, types.intp, weights, types.intp, *[types.float32] * 2), generate


@_instruction
def add_stretched(
    _: Any, target: Any, line: Any, source: Any, pair: Any, weights: Any, start: Any, step: Any
) -> Any:
    """Add two of the `source`'s lines, read at `start + k * step`, to each value k of a line.

    Both arrays are 2D, and `target`'s width is a multiple of LANES. The lines are `pair` and the
    next, mixed by the two `weights`, and must reach `stretch_margin(step)` past the places read.

    As `step` is near 1, a vector's lanes lie between a few shifted copies of the line. So it takes
    plain loads, and no gather, which would be slow on AVX2 and is missing on ARM.
    """
    floats, fast = ir.VectorType(_FLOAT, LANES), ("fast",)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def row(array: int) -> tuple[Any, Any]:
            whole = context.make_array(signature.args[array])(context, builder, arguments[array])
            width = builder.extract_value(whole.shape, 1)
            return builder.gep(whole.data, [builder.mul(arguments[array + 1], width)]), width

        def vector(data: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(data, [offset]), floats.as_pointer())

        def bounded(test: str, value: Any, bound: Any) -> Any:
            return builder.select(
                builder.fcmp_ordered(test, value, bound, fast), value, bound, flags=fast
            )

        (out, count), (left, width) = row(0), row(2)
        shares = [_splat(builder, builder.extract_value(arguments[4], k), LANES) for k in (0, 1)]

        def mixed(offset: Any) -> Any:
            one, other = (
                builder.fmul(builder.load(vector(data, offset), align=4), share, flags=fast)
                for data, share in zip((left, builder.gep(left, [width])), shares, strict=True)
            )
            return builder.fadd(one, other, flags=fast)

        index, ones = count.type, floats([1] * LANES)
        drift = builder.fsub(arguments[6], _FLOAT(1))
        span = builder.fmul(drift, _FLOAT(LANES - 1))
        lag = bounded("<", span, _FLOAT(0))
        ramp = builder.fmul(_splat(builder, drift, LANES), floats(list(range(LANES))))
        ramp = builder.fsub(ramp, _splat(builder, lag, LANES))
        extra = builder.fptosi(bounded(">", span, builder.fneg(span)), index)
        lowest = cgutils.alloca_once_value(builder, builder.fadd(arguments[5], lag))
        with cgutils.for_range_slice(builder, index(0), count, index(LANES)) as (block, _):
            place = builder.load(lowest)
            builder.store(builder.fadd(place, builder.fmul(arguments[6], _FLOAT(LANES))), lowest)
            first = builder.fptosi(place, index)
            ahead = _splat(builder, builder.fsub(place, builder.sitofp(first, _FLOAT)), LANES)
            value = mixed(first)
            total = builder.fadd(builder.load(vector(out, block), align=4), value)
            state = [
                cgutils.alloca_once_value(builder, each)
                for each in (total, value, builder.fadd(ramp, ahead))
            ]

            def climb(offset: Any, state: list[Any] = state, last: bool = False) -> None:
                """Add each lane's part of the rise to the copy at `offset`."""
                total, below, left_over = map(builder.load, state)
                above = mixed(offset)
                part = left_over if last else bounded("<", left_over, ones)
                rise = builder.fmul(part, builder.fsub(above, below), flags=fast)
                after = builder.fadd(total, rise, flags=fast), above, builder.fsub(left_over, part)
                for new, slot in zip(after, state, strict=True):
                    builder.store(new, slot)

            second = builder.add(first, index(2))
            climb(builder.add(first, index(1)))
            with cgutils.for_range(builder, extra) as loop:
                climb(builder.add(second, loop.index))
            climb(builder.add(second, extra), last=True)
            builder.store(builder.load(state[0]), vector(out, block), align=4)

    pair_of_floats = types.UniTuple(types.float32, 2)
    arguments = target, types.intp, source, types.intp, pair_of_floats, *[types.float32] * 2
    return types.void(*arguments), generate


def stretch_margin(step: float) -> int:
    """Return how far to either side of its places `add_stretched` may read."""
    return int(LANES * abs(step - 1)) + 3
