"""The inner steps of projection and backprojection, as vector code that Numba would not find.

They take contiguous float32 arrays, and nothing checks their bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16
RUN = 8

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def splat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def add_lerp(builder: Any, address: Any, low: Any, high: Any, fraction: Any) -> None:
    rise = builder.fmul(fraction, builder.fsub(high, low), flags=("contract",))
    total = builder.fadd(builder.load(address, align=4), low)
    builder.store(builder.fadd(total, rise, flags=("contract",)), address, align=4)


def instruction(function: Any) -> Any:
    """`intrinsic`, whose own type keeps the first parameter that callers leave out."""
    return intrinsic(function)


@instruction
def add_between(_: Any, target: Any, column: Any, line: Any, index: Any, fraction: Any) -> Any:
    """Add `line` at `index + fraction` to `target[column]`. Both are 1D, or (n, LANES)."""
    vector = ir.VectorType(_FLOAT, LANES if target.ndim == 2 else 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int, offset: int = 0) -> Any:
            data = _data(context, builder, signature.args[array], arguments[array])
            position = builder.add(arguments[array + 1], arguments[array + 1].type(offset))
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [position])

        low, high = (builder.load(address(2, offset), align=4) for offset in (0, 1))
        add_lerp(builder, address(0), low, high, splat(builder, arguments[4], vector.count))

    return types.void(target, types.intp, line, types.intp, types.float32), generate


@instruction
def add_run(_: Any, target: Any, column: Any, view: Any, start: Any, step: Any, last: Any) -> Any:
    """Add `view` at `start + k * step`, kept within 0..`last`, to RUN values from `column` on."""
    floats, pair = ir.VectorType(_FLOAT, RUN), ir.IntType(64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first, stride, end = (splat(builder, value, RUN) for value in arguments[3:])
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
        add_lerp(builder, builder.bitcast(address, floats.as_pointer()), low, high, fraction)

    return types.void(target, types.intp, view, *[types.float32] * 3), generate


@instruction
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
        value = builder.shuffle_vector(*(splat(builder, v, RUN) for v in arguments[4:]), turns)
        added = builder.fmul(builder.load(address(2), align=4), value, flags=("contract",))
        total = builder.fadd(builder.load(address(0), align=4), added, flags=("contract",))
        builder.store(total, address(0), align=4)

    return types.void(target, types.intp, weights, types.intp, *[types.float32] * 2), generate
