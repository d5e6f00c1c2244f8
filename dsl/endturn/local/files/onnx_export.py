"""Writes Llama-family weights as an ONNX graph with 8-bit matrices."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from endturn.local.files.config import Architecture
from endturn.local.files.safetensors import Weights

_DATA_FILE = "weights.bin"
_PAGE = 4096  # onnxruntime maps aligned tensors instead of copying them
_CONTRIB = "com.microsoft"
# Values that share one scale. Larger blocks multiply faster and round more coarsely.
_BLOCK = 128


def write_graph(shape: Architecture, weights: Weights, file: Path, on_layer: Callable[[], None]) -> None:
    """Write `file`, and the weights beside it.

    Inputs: `tokens`; `last_index` and `length` of the whole sequence; and `past_<n>`, the keys and values
    of each layer in turn. Outputs: `logits` for the token that comes next, and `present_<n>`.
    """
    with file.with_name(_DATA_FILE).open("wb") as data:
        graph = _Graph(shape, weights, data)
        hidden = graph.embed("tokens")
        for layer in range(shape.layers):
            hidden = graph.layer(layer, hidden)
            on_layer()
        graph.predict(hidden, "logits")

    tensor = helper.make_tensor_value_info
    caches = range(2 * shape.layers)
    cache_shape: list[int | str] = [1, shape.kv_heads, "capacity", shape.head_size]
    inputs = [
        tensor("tokens", TensorProto.INT64, [1, "count"]),
        tensor("last_index", TensorProto.INT32, [1]),
        tensor("length", TensorProto.INT32, []),
        *(tensor(f"past_{n}", TensorProto.FLOAT, cache_shape) for n in caches),
    ]
    outputs = [
        tensor("logits", TensorProto.FLOAT, None),
        *(tensor(f"present_{n}", TensorProto.FLOAT, cache_shape) for n in caches),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=10,
    )
    file.write_bytes(model.SerializeToString())


class _Graph:
    """Collects nodes. Methods take and return the names of values."""

    def __init__(self, shape: Architecture, weights: Weights, data: BinaryIO) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._shape = shape
        self._weights = weights
        self._data = data
        frequencies = shape.rope_theta ** (-np.arange(0, shape.head_size, 2) / shape.head_size)
        angles = np.outer(np.arange(shape.context_window), frequencies)
        self._rotation = [self._constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def embed(self, tokens: str) -> str:
        table = self._constant(self._weights["model.embed_tokens.weight"].astype(np.float16))
        return self._node("Cast", self._node("Gather", table, tokens), to=TensorProto.FLOAT)

    def layer(self, index: int, hidden: str) -> str:
        prefix = f"model.layers.{index}"
        attended = self._attend(index, self._normalise(hidden, f"{prefix}.input_layernorm"))
        if index == self._shape.layers - 1:
            # From here on, no other position bears on the next token.
            hidden, attended = self._last_position(hidden), self._last_position(attended)
        hidden = self._node("Add", hidden, self._project(attended, f"{prefix}.self_attn.o_proj"))

        normal = self._normalise(hidden, f"{prefix}.post_attention_layernorm")
        gate = self._project(normal, f"{prefix}.mlp.gate_proj")
        gate = self._node("Mul", gate, self._node("Sigmoid", gate))
        gated = self._node("Mul", gate, self._project(normal, f"{prefix}.mlp.up_proj"))
        return self._node("Add", hidden, self._project(gated, f"{prefix}.mlp.down_proj"))

    def predict(self, hidden: str, output: str) -> None:
        head = "lm_head" if "lm_head.weight" in self._weights else "model.embed_tokens"
        logits = self._project(self._normalise(hidden, "model.norm"), head)
        self.nodes.append(helper.make_node("Identity", [logits], [output]))

    def _attend(self, index: int, hidden: str) -> str:
        projections = [self._project(hidden, f"model.layers.{index}.self_attn.{x}_proj") for x in "qkv"]
        rotary = self._shape.rotary_layers[index]
        caches = (2 * index, 2 * index + 1)
        inputs = [*projections, *(f"past_{n}" for n in caches), "last_index", "length"]
        output = f"attention_{index}"
        self.nodes.append(
            helper.make_node(
                "GroupQueryAttention",
                inputs + self._rotation if rotary else inputs,
                [output, *(f"present_{n}" for n in caches)],
                domain=_CONTRIB,
                num_heads=self._shape.heads,
                kv_num_heads=self._shape.kv_heads,
                do_rotary=int(rotary),
            )
        )
        return output

    def _last_position(self, hidden: str) -> str:
        # Held in the graph itself: shape inference cannot read external data.
        index = self._node("Constant", value_ints=[-1])
        return self._node("Gather", hidden, index, axis=1)

    def _normalise(self, hidden: str, name: str) -> str:
        scale = self._constant(self._weights[f"{name}.weight"])
        epsilon = float(self._shape.norm_epsilon)
        return self._node("SimplifiedLayerNormalization", hidden, scale, epsilon=epsilon, axis=-1)

    def _project(self, hidden: str, name: str) -> str:
        matrix = self._weights[f"{name}.weight"]
        rows, columns = matrix.shape
        block = math.gcd(columns, _BLOCK)
        quantised, scales = _quantise(matrix.reshape(rows, columns // block, block))
        return self._node(
            "MatMulNBits",
            hidden,
            self._constant(quantised),
            self._constant(scales),
            domain=_CONTRIB,
            K=columns,
            N=rows,
            bits=8,
            block_size=block,
            accuracy_level=4,  # multiply in int8 too
        )

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        offset = self._data.seek(math.ceil(self._data.tell() / _PAGE) * _PAGE)
        self._data.write(np.ascontiguousarray(array).data)
        tensor = TensorProto(
            name=f"constant_{len(self.constants)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in (("location", _DATA_FILE), ("offset", offset), ("length", array.nbytes)):
            tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return tensor.name


def _quantise(blocks: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Bytes centred on 128, and a scale for each block. Overwrites `blocks`, which can be large."""
    highest, lowest = blocks.max(axis=-1), blocks.min(axis=-1)
    scales = np.where(highest > -lowest, highest, lowest) / np.float32(-128)
    scales[scales == 0] = 1
    blocks /= scales[..., None]
    blocks += 128.5
    return np.clip(blocks, 0, 255, out=blocks).astype(np.uint8), scales.ravel()
