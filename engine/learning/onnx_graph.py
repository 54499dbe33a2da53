"""Writing a network down as an ONNX model, operator by operator.

PyTorch's exporter is not used: it takes many seconds, and reads Python source, which the executable lacks.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from torch import nn

Operand = str | NDArray | np.generic
"""The name of a value in the graph, or a constant. An empty name leaves an optional input out."""

Shape = Sequence[int | str]
"""A side that may have any length is given a name."""

_CONTRIBUTED = "com.microsoft"  # The domain of ONNX Runtime's own operators.
_OPSETS = {"": 23, _CONTRIBUTED: 1}
_IR_VERSION = 11

FLOAT32 = 1
"""As `Cast` names it."""


class OnnxGraph:
    def __init__(self, **inputs: tuple[DTypeLike, Shape]) -> None:
        self._inputs = inputs
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, NDArray] = {}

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
        from onnx import helper, numpy_helper  # It takes a second, which a cached model is spared.

        def declared(name: str, kind: DTypeLike, shape: Shape | None = None) -> Any:
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)

        nodes = [helper.make_node(*node, **attributes) for *node, attributes in self._nodes]  # type: ignore[arg-type]
        graph = helper.make_graph(
            nodes + [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()],
            "network",
            [declared(name, *each) for name, each in self._inputs.items()],
            [declared(name, np.float32) for name in outputs],
            [numpy_helper.from_array(values, name) for name, values in self._constants.items()],
        )
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()

    def _add(
        self, operator: str, operands: tuple[Operand, ...], results: int, attributes: dict[str, Any]
    ) -> list[str]:
        names = [f"{operator}.{len(self._nodes)}.{number}" for number in range(results)]
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self._nodes.append((operator, inputs, names, attributes))
        return names

    def _constant(self, values: NDArray | np.generic) -> str:
        name = f"constant.{len(self._constants)}"
        self._constants[name] = np.asarray(values)
        return name
