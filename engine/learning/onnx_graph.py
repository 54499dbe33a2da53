"""Writing a network down as an ONNX model, operator by operator.

PyTorch's exporter is not used: it takes many seconds, and reads Python source, which the executable lacks.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper
from torch import nn

Operand = str | NDArray | np.generic
"""The name of a value in the graph, or a constant. An empty name leaves an optional input out."""

Shape = Sequence[int | str]
"""A side that may have any length is given a name."""

_CONTRIBUTED = "com.microsoft"  # The domain of ONNX Runtime's own operators.
_OPSETS = {"": 23, _CONTRIBUTED: 1}
_IR_VERSION = 11


class OnnxGraph:
    def __init__(self, **inputs: tuple[DTypeLike, Shape]) -> None:
        declared = [_declared(name, *each) for name, each in inputs.items()]
        self._graph = onnx.GraphProto(name="network", input=declared)

    def add(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Apply an operator, and return the name of its result."""
        return self._add(operator, operands, 1, attributes)[0]

    def add_contributed(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.add(operator, *operands, domain=_CONTRIBUTED, **attributes)

    def split(self, x: str, parts: int) -> list[str]:
        return self._add("Split", (x,), parts, {"axis": -1, "num_outputs": parts})

    def add_layers(self, layers: nn.Module, x: str) -> str:
        """Apply convolutions and ReLUs, nested in any way. Batch norms must have been fused into them."""
        match layers:
            case nn.Sequential():
                for layer in layers:
                    x = self.add_layers(layer, x)
                return x
            case nn.Conv2d():
                weights = (each.detach().numpy() for each in layers.parameters())
                shape = {"strides": layers.stride, "pads": 2 * layers.padding, "dilations": layers.dilation}
                return self.add("Conv", x, *weights, **shape)
            case nn.ReLU():
                return self.add("Relu", x)
            case nn.Identity():
                return x
        raise TypeError(f"{type(layers).__name__} cannot be converted.")

    def serialised(self, outputs: Mapping[str, str]) -> bytes:
        """The finished model. `outputs` gives names to some of its float32 values."""
        for name, value in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name]))
            self._graph.output.append(_declared(name, np.float32))
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        return helper.make_model(
            self._graph, opset_imports=opsets, ir_version=_IR_VERSION
        ).SerializeToString()

    def _add(
        self, operator: str, operands: tuple[Operand, ...], results: int, attributes: dict[str, Any]
    ) -> list[str]:
        names = [f"{operator}.{len(self._graph.node)}.{number}" for number in range(results)]
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self._graph.node.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def _constant(self, values: NDArray | np.generic) -> str:
        name = f"constant.{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name


def _declared(name: str, kind: DTypeLike, shape: Shape | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
