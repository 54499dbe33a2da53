"""Linear layers of an ONNX graph, in float32 or in 8-bit integers.

The integer layers need no sample data: each suits what is known of its input. Weights have a scale for each
output. Rounding them errs in the same way for every token, which pooling would not average out, so that error
is computed for the mean token and added back. These layers therefore take one window at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.learning.onnx_graph import OnnxGraph

Floats = NDArray[np.float32]

_NORMAL_STEP = np.float32(3.7 / 127)  # Clipping the rare values beyond 3.7 costs less than coarser steps.
_LEAST_GELU = np.float32(-0.17)
_TOKENS = np.array([0, 1])  # The axes of (1, tokens, channels) that a mean token is taken over.


class Affine(NamedTuple):
    weight: Floats  # (outputs, inputs)
    bias: Floats


class FloatLayers:
    def __init__(self, graph: OnnxGraph) -> None:
        self._graph = graph

    def linear(self, x: str, affine: Affine) -> str:
        return self._graph.add("Add", self._graph.add("MatMul", x, affine.weight.T), affine.bias)

    after_norm = after_attention = after_gelu = linear


class IntegerLayers:
    def __init__(self, graph: OnnxGraph) -> None:
        self._graph = graph

    def after_norm(self, x: str, affine: Affine) -> str:
        """For values that are about normally distributed, with a deviation of 1."""
        codes, steps = quantised(affine.weight)
        bias = self._corrected_bias(x, affine, codes * steps[:, None])
        return self._product(x, _NORMAL_STEP, np.uint8(128), codes, steps, bias)

    def after_attention(self, x: str, affine: Affine) -> str:
        """For tokens that are much alike. Only their differences from their mean are rounded."""
        graph, (codes, steps) = self._graph, quantised(affine.weight)
        mean = graph.add("ReduceMean", x, _TOKENS, keepdims=0)
        bias, differences = FloatLayers(graph).linear(mean, affine), graph.add("Sub", x, mean)
        return graph.add_contributed("DynamicQuantizeMatMul", differences, codes.T, steps, "", bias)

    def after_gelu(self, x: str, affine: Affine) -> str:
        """A few tokens are far larger than the rest here, so each is scaled by its own largest value."""
        graph, (codes, steps) = self._graph, quantised(affine.weight)
        rounded, positive = codes * steps[:, None], graph.add("Sub", x, _LEAST_GELU)
        largest = graph.add("Max", graph.add("ReduceMax", positive, np.array([-1])), np.float32(1e-3))
        shares = graph.add("Div", positive, largest)
        product = self._product(shares, np.float32(1 / 255), np.uint8(0), codes, steps, "")
        shifted = affine._replace(bias=affine.bias + _LEAST_GELU * rounded.sum(axis=1))
        return graph.add("Add", graph.add("Mul", product, largest), self._corrected_bias(x, shifted, rounded))

    def _product(
        self, x: str, step: np.float32, zero: np.uint8, codes: NDArray[np.int8], steps: Floats, bias: str
    ) -> str:
        levels = self._graph.add("QuantizeLinear", x, step, zero)
        return self._graph.add_contributed(
            "MatMulIntegerToFloat", levels, codes.T, step, steps, zero, "", bias
        )

    def _corrected_bias(self, x: str, affine: Affine, rounded: Floats) -> str:
        graph, (codes, steps) = self._graph, quantised(affine.weight - rounded)
        mean = graph.add("ReduceMean", x, _TOKENS, keepdims=0)
        return graph.add_contributed("DynamicQuantizeMatMul", mean, codes.T, steps, "", affine.bias)


def quantised(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """The codes of (outputs, an even number of inputs), and the value of a step for each output.

    Without VNNI, a processor adds each two neighbouring products in 16 bits, and would clip the sum. So no
    such pair of codes adds up to more than 128, and every processor gets the same, exact sums.
    """
    pairs = weight[:, 0::2] + weight[:, 1::2]
    steps = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1)) / 127 + np.float32(1e-20)
    return np.rint(weight / steps[:, None]).astype(np.int8), steps
