"""Writing an ONNX graph whose linear layers run in 8 bits."""

from dataclasses import dataclass
from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

_RUNTIME_OPERATORS = ("DynamicQuantizeMatMul", "FastGelu", "MatMulIntegerToFloat")
# GELU never falls below -0.17, so an eighth of the 8-bit range is enough for its negative side.
_GELU_FLOOR = 0.17
_GELU_ZERO = 32


@dataclass(frozen=True)
class Linear:
    """weight: (inputs, outputs); bias: (outputs,)."""

    weight: Tensor
    bias: Tensor

    def then(self, other: "Linear") -> "Linear":
        return Linear(self.weight @ other.weight, self.bias @ other.weight + other.bias)

    @classmethod
    def of(cls, weight: Tensor) -> "Linear":
        return cls(weight, torch.zeros(weight.shape[1]))


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """`weight` (inputs, outputs) as int8, and a scale for each output (outputs,).

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. These scales keep
    that sum from saturating, so every processor computes the same integers.
    """
    pairs = (weight[::2] + weight[1::2]).abs().amax(0)
    scales = (weight.abs().amax(0).maximum(pairs) / 127).clamp_min(1e-12)
    return (weight / scales).round().to(torch.int8), scales


class Graph:
    """Takes one input, "x". Values are passed around by name, and tensors become constants."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Tensor, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        domain = "com.microsoft" if kind in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def rearrange(self, x: str, shape: tuple[int, ...], order: tuple[int, ...]) -> str:
        return self.op("Transpose", self.op("Reshape", x, torch.tensor(shape)), perm=order)

    def exact(self, x: str, layer: Linear) -> str:
        return self.op("Gemm", x, layer.weight, layer.bias)

    def linear(self, x: str, layer: Linear) -> str:
        """With one scale for all of `x`, which must hold no outliers."""
        return self.op("DynamicQuantizeMatMul", x, *quantise(layer.weight), "", layer.bias)

    def gelu_linear(self, x: str, layer: Linear) -> str:
        """GELU, then `layer` with a scale for each token: a few tokens hold huge values here."""
        active = self.op("FastGelu", x)
        largest = self.op("ReduceMax", active, axes=[1])
        scales = self.op("Mul", largest, torch.tensor(1 / (255 - _GELU_ZERO)))
        scales = self.op("Max", scales, torch.tensor(_GELU_FLOOR / _GELU_ZERO))
        one, zero = torch.tensor(1.0), torch.tensor(_GELU_ZERO, dtype=torch.uint8)
        integers = self.op("QuantizeLinear", self.op("Div", active, scales), one, zero)
        weight, weight_scales = quantise(layer.weight)
        product = self.op("MatMulIntegerToFloat", integers, weight, one, weight_scales, zero)
        return self.op("Add", self.op("Mul", product, scales), layer.bias)

    def to_bytes(self, input_shape: tuple[int, ...], output: str) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "siglip",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()

    def _constant(self, value: Tensor) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value.contiguous().numpy(), name))
        return name
