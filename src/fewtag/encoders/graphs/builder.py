"""Writing an ONNX graph whose linear layers run in 8 bits or in float32."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, load_from_string, numpy_helper

from fewtag._common.arrays import Arrays, Floats
from fewtag.encoders.graphs.runtime import NODES

Input: TypeAlias = str | NDArray[Any] | np.generic
_RUNTIME_OPERATORS = ("DynamicQuantizeMatMul", "FastGelu", "Gelu", "MatMulIntegerToFloat")
# Standardised and rotated values are close to normal, so hardly one lies beyond this.
_NORMAL_RANGE = 4.2
# GELU never falls below -0.17, so an eighth of the 8-bit range is enough for its negative side.
_GELU_FLOOR = 0.17
_GELU_ZERO = 32
# Larger constants stay outside the protocol buffer, which would copy them twice.
_MOST_INLINE = 10_000


@dataclass(frozen=True)
class Linear:
    """weight: (inputs, outputs); bias: (outputs,)."""

    weight: Floats
    bias: Floats

    @classmethod
    def of(cls, weight: Floats) -> "Linear":
        """Return the layer with `weight` and no bias."""
        return cls(weight, np.zeros(weight.shape[1], np.float32))

    def then(self, other: "Linear") -> "Linear":
        """Return one layer that does this one and then `other`."""
        return Linear(self.weight @ other.weight, self.bias @ other.weight + other.bias)

    def times(self, factors: Floats | float) -> "Linear":
        """Return it with its outputs multiplied by `factors` (outputs,)."""
        return Linear(self.weight * factors, self.bias * factors)


def quantise(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return `weight` (inputs, outputs) as int8, and a scale for each output (outputs,).

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. These scales keep
    that sum from saturating, so every processor computes the same integers.
    """
    largest_pairs = np.abs(weight[::2] + weight[1::2]).max(0)
    largest = np.maximum(np.abs(weight).max(0), largest_pairs)
    scales = np.maximum(largest / 127, 1e-12)
    return np.rint(weight / scales).astype(np.int8), scales


def to_model(graph: Arrays) -> ModelProto:
    """Return what `Graph.finish` gave as one model, with its constants inside.

    It empties `graph` as it goes, so that the weights are not in memory twice.
    """
    model = load_from_string(graph.pop(NODES).tobytes())
    for constant in model.graph.initializer:
        if constant.name in graph:
            constant.CopyFrom(numpy_helper.from_array(graph.pop(constant.name), constant.name))
    return model


class Graph:
    """Takes one input, "x". Values are passed around by name, and arrays become constants."""

    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outside: Arrays = {}

    def op(self, kind: str, *inputs: Input, **attributes: Any) -> str:
        """Add a node of this `kind`, and return the name of its output."""
        output = f"value{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        domain = "com.microsoft" if kind in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def split(self, x: str, parts: int) -> list[str]:
        """Return `x` (rows, columns) in `parts` runs of columns."""
        outputs = [f"value{len(self._nodes)}.{part}" for part in range(parts)]
        self._nodes.append(helper.make_node("Split", [x], outputs, axis=1, num_outputs=parts))
        return outputs

    def largest(self, x: str, count: int) -> str:
        """Return the `count` largest values of `x` (values,)."""
        outputs = [f"value{len(self._nodes)}", f"value{len(self._nodes)}.places"]
        inputs = [x, self._constant(np.array([count], np.int64))]
        self._nodes.append(helper.make_node("TopK", inputs, outputs))
        return outputs[0]

    def rearrange(self, x: str, shape: tuple[int, ...], order: tuple[int, ...]) -> str:
        """Return `x` reshaped to `shape`, with its axes then put in `order`."""
        reshaped = self.op("Reshape", x, np.array(shape, np.int64))
        return self.op("Transpose", reshaped, perm=order)

    def exact(self, x: str, layer: Linear) -> str:
        """Return `layer` of `x`, in float32."""
        return self.op("Gemm", x, layer.weight, layer.bias)

    def linear(self, x: str, layer: Linear) -> str:
        """Return `layer` of `x`. In 8 bits all of `x` has one scale, so it may hold no outliers."""
        if not self.int8:
            return self.exact(x, layer)
        integers, scales = quantise(layer.weight)
        return self.op("DynamicQuantizeMatMul", x, integers, scales, "", layer.bias)

    def linears_after_norm(self, x: str, layers: Sequence[Linear]) -> list[str]:
        """Return each of `layers` of a standardised, rotated `x`, whose scale is known ahead."""
        if not self.int8:
            return [self.exact(x, layer) for layer in layers]
        scale = np.float32(_NORMAL_RANGE / 127)
        zero = np.uint8(128)
        integers = self.op("QuantizeLinear", x, scale, zero)
        return [self._product(integers, scale, zero, layer.weight, layer.bias) for layer in layers]

    def linear_after_gelu(self, x: str, layer: Linear, twice: bool = False) -> str:
        """Return `layer` of `x`. In 8 bits each token has a scale, as a few hold huge values here.

        `twice` doubles the precision: the error of rounding `x` goes through the layer too.
        """
        if not self.int8:
            return self.exact(x, layer)
        columns = np.array([1], np.int64)
        largest = self.op("ReduceMax", x, columns, keepdims=0)
        scales = self.op("Mul", largest, np.float32(1 / (255 - _GELU_ZERO)))
        scales = self.op("Max", scales, np.float32(_GELU_FLOOR / _GELU_ZERO))
        zero = np.uint8(_GELU_ZERO)
        zeros = self.op("Expand", zero, self.op("Shape", scales))
        integers = self.op("QuantizeLinear", x, scales, zeros, axis=0)
        product = self._product(integers, np.float32(1), zero, layer.weight, "")
        scales = self.op("Unsqueeze", scales, columns)
        if twice:
            rounded = self.op("DequantizeLinear", integers, np.float32(1), zero)
            rounding_error = self.op("Sub", self.op("Div", x, scales), rounded)
            product = self.op("Add", product, self.linear(rounding_error, Linear.of(layer.weight)))
        return self.op("Add", self.op("Mul", product, scales), layer.bias)

    def finish(self, input_type: type, input_shape: tuple[int, ...], output: str) -> Arrays:
        """Return what `load_graph` takes: the nodes, and the large constants by name."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(input_type))
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("x", kind, input_shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        return self._outside | {NODES: np.frombuffer(model.SerializeToString(), np.uint8)}

    def _product(self, x: str, scale: Input, zero: Input, weight: Floats, bias: Input) -> str:
        integers, scales = quantise(weight)
        return self.op("MatMulIntegerToFloat", x, integers, scale, scales, zero, "", bias)

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        array = np.asarray(value, np.float32 if value.dtype.kind == "f" else None, order="C")
        if array.size <= _MOST_INLINE:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        constant = TensorProto(name=name, data_type=kind, dims=array.shape)
        constant.data_location = TensorProto.EXTERNAL
        constant.external_data.add(key="location", value=name)
        self._constants.append(constant)
        self._outside[name] = array
        return name
