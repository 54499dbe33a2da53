"""Linear layers in 8-bit integers, which a processor with VNNI multiplies four times as fast as floats.

Three things keep the rounding small, and none needs sample data:

- each token and each output has its own scale;
- channels are evened out, then mixed by a Hadamard transform, which spreads the few huge ones over many;
- what rounding the weights does to a window's mean token is computed, and added back.

Integer sums are exact, so a window's result depends neither on its batch nor on the number of threads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine import simd
from engine.learning.integer_products import Codes, Sums, multiplier
from engine.simd import LANES, Lanes, helper, kernel, load, store

Floats = NDArray[np.float32]

MIXED = 8 * LANES  # So many neighbouring channels are mixed.
_FINER = 250  # Steps of what rounding leaves over, to one step of the codes.

# Φ(x) − ½ = x · P(x²) for |x| ≤ 4, highest power first: a minimax fit. Unlike erf, it runs in SIMD.
_P7, _P6, _P5, _P4 = -1.301293e-9, 1.0419596e-7, -3.6571309e-6, 7.4855023e-5
_P3, _P2, _P1, _P0 = -1.0064903e-3, 9.5053978e-3, -0.065887842, 0.39867339


class Product(NamedTuple):
    """Output c of token t of window w is sums[w, t, c] · token_steps[w, t] · steps[c] + offsets[w, c]."""

    sums: Sums
    token_steps: Floats
    steps: Floats
    offsets: Floats

    def values(self) -> Floats:
        out = np.empty(self.sums.shape, np.float32)
        _decode(*self, out, False)
        return out

    def add_to(self, out: Floats) -> None:
        _decode(*self, out, True)


class IntegerLinear:
    """Takes (windows, tokens, inputs). Both inputs and outputs number a multiple of `MIXED`."""

    def __init__(self, weight: Floats, bias: Floats) -> None:
        self._evening = np.sqrt(np.sqrt(np.square(weight).mean(axis=0)) + np.float32(1e-12))
        # The transform is its own inverse but for a factor, so the product stays the same.
        codes, rest, self._steps = _encode_weight(weight, 1 / (MIXED * self._evening))
        self._codes, self._rest, self._bias = multiplier(codes), multiplier(rest), bias

    def __call__(self, x: Floats) -> Product:
        return self._times(*_encode(x, self._evening, 0.0))

    def after_norm(self, x: Floats, epsilon: float) -> Product:
        """Of tokens that are first standardised."""
        return self._times(*_encode(x, self._evening, epsilon))

    def after_gelu(self, x: Product) -> Product:
        return self._times(*_encode_gelu(*x, self._evening))

    def _times(self, codes: Codes, steps: Floats, mean_codes: Codes, mean_steps: Floats) -> Product:
        lost = np.multiply(self._rest(mean_codes), mean_steps[:, None] / _FINER, dtype=np.float32)
        return Product(self._codes(codes), steps, self._steps, lost * self._steps + self._bias)


class PixelLinear:
    """For inputs that are 8-bit integers as they stand. The weights keep 16 bits, in two halves."""

    def __init__(self, weight: Floats) -> None:
        self._steps = np.abs(weight).max(axis=1) / 127 + np.float32(1e-20)
        scaled = weight / self._steps[:, None]
        halves = scaled.round(), ((scaled - scaled.round()) * _FINER).round()
        self._codes, self._rest = (multiplier(half.astype(np.int8)) for half in halves)

    def __call__(self, pixels: Codes) -> Floats:
        out = np.multiply(self._codes(pixels), self._steps, dtype=np.float32)
        out += np.multiply(self._rest(pixels), self._steps / _FINER, dtype=np.float32)
        return out


@kernel
def _encode(x: Floats, evening: Floats, epsilon: float) -> tuple[Codes, Floats, Codes, Floats]:
    """Each token as codes and the value of a step, then each window's mean token in the same way.

    With an `epsilon`, tokens are standardised first.
    """
    windows, tokens, width = x.shape
    codes, steps = np.empty((windows, tokens, width), np.int8), np.empty((windows, tokens), np.float32)
    mean_codes, mean_steps = np.empty((windows, width), np.int8), np.empty(windows, np.float32)
    row, sums = np.empty(width, np.float32), np.empty(width, np.float32)
    for w in range(windows):
        sums[:] = 0
        for t in range(tokens):
            first, mean, gain = (w * tokens + t) * width, 0.0, 1.0
            if epsilon > 0:
                values = squares = simd.spread(0)
                for c in range(0, width, LANES):
                    lanes = load(x, first + c)
                    values, squares = values + lanes, squares + lanes * lanes
                mean = simd.total(values) / width
                gain /= np.sqrt(max(simd.total(squares) / width - mean * mean, 0) + epsilon)
            for c in range(0, width, LANES):
                store(row, c, simd.hadamard((load(x, first + c) - mean) * gain * load(evening, c)))
            _mix(row)
            steps[w, t] = _round(row, codes, first, sums)
        mean_steps[w] = _round(sums, mean_codes, w * width, row) / tokens
    return codes, steps, mean_codes, mean_steps


@kernel
def _encode_gelu(
    products: Sums, token_steps: Floats, output_steps: Floats, offsets: Floats, evening: Floats
) -> tuple[Codes, Floats, Codes, Floats]:
    """The same from a `Product`, through GELU, a token at a time so that no floats reach memory."""
    windows, tokens, width = products.shape
    codes, steps = np.empty((windows, tokens, width), np.int8), np.empty((windows, tokens), np.float32)
    mean_codes, mean_steps = np.empty((windows, width), np.int8), np.empty(windows, np.float32)
    row, sums = np.empty(width, np.float32), np.empty(width, np.float32)
    for w in range(windows):
        sums[:] = 0
        for t in range(tokens):
            first, step = (w * tokens + t) * width, token_steps[w, t]
            for c in range(0, width, LANES):
                x = load(products, first + c) * step * load(output_steps, c) + load(offsets, w * width + c)
                store(row, c, _gelu(x) * load(evening, c))
            for c in range(0, width, LANES):
                store(row, c, simd.hadamard(load(row, c)))
            _mix(row)
            steps[w, t] = _round(row, codes, first, sums)
        mean_steps[w] = _round(sums, mean_codes, w * width, row) / tokens
    return codes, steps, mean_codes, mean_steps


@kernel
def _encode_weight(weight: Floats, gains: Floats) -> tuple[Codes, Codes, Floats]:
    """Each output's codes, what they leave over in finer steps, and the value of a step."""
    outputs, width = weight.shape
    codes, rest = np.empty((outputs, width), np.int8), np.empty((outputs, width), np.int8)
    steps, row, unused = np.empty(outputs, np.float32), np.empty(width, np.float32), gains.copy()
    for output in range(outputs):
        first = output * width
        for c in range(0, width, LANES):
            store(row, c, simd.hadamard(load(weight, first + c) * load(gains, c)))
        _mix(row)
        steps[output] = _round(row, codes, first, unused)
        for c in range(0, width, LANES):
            left = load(row, c) * (1 / steps[output]) - load(codes, first + c)
            store(rest, first + c, simd.rounded(left * _FINER))
    return codes, rest, steps


@kernel
def _decode(sums: Sums, token_steps: Floats, steps: Floats, offsets: Floats, out: Floats, add: bool) -> None:
    windows, tokens, width = sums.shape
    for w in range(windows):
        for t in range(tokens):
            first, step = (w * tokens + t) * width, token_steps[w, t]
            for c in range(0, width, LANES):
                x = load(sums, first + c) * step * load(steps, c) + load(offsets, w * width + c)
                store(out, first + c, x + load(out, first + c) if add else x)


@helper
def _gelu(x: Lanes) -> Lanes:
    x = simd.maximum(x, -4)
    near = simd.minimum(x, 4)
    s = near * near
    series = _P0 + s * (_P1 + s * (_P2 + s * (_P3 + s * (_P4 + s * (_P5 + s * (_P6 + s * _P7))))))
    return x * (0.5 + near * series)


@helper
def _mix(row: Floats) -> None:
    """The Hadamard transform across each eight sets of lanes, which completes that within them."""
    for c in range(0, len(row), MIXED):
        a0, a1, a2, a3 = _mix_four(row, c)
        b0, b1, b2, b3 = _mix_four(row, c + 4 * LANES)
        for i, lanes in enumerate((a0 + b0, a1 + b1, a2 + b2, a3 + b3, a0 - b0, a1 - b1, a2 - b2, a3 - b3)):
            store(row, c + i * LANES, lanes)


@helper
def _mix_four(row: Floats, c: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    x0, x1, x2, x3 = load(row, c), load(row, c + LANES), load(row, c + 2 * LANES), load(row, c + 3 * LANES)
    y0, y1, y2, y3 = x0 + x1, x0 - x1, x2 + x3, x2 - x3
    return y0 + y2, y1 + y3, y0 - y2, y1 - y3


@helper
def _round(row: Floats, codes: Codes, first: int, sums: Floats) -> float:
    """Writes the row's codes, adds it to `sums`, and returns the value of one step."""
    even = odd = simd.spread(1e-20)
    for c in range(0, len(row), 2 * LANES):
        even = simd.maximum(even, simd.absolute(load(row, c)))
        odd = simd.maximum(odd, simd.absolute(load(row, c + LANES)))
    step = simd.largest(simd.maximum(even, odd)) / 127
    for c in range(0, len(row), LANES):
        lanes = load(row, c)
        store(codes, first + c, simd.rounded(lanes * (1 / step)))
        store(sums, c, load(sums, c) + lanes)
    return step
