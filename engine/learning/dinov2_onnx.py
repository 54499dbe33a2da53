"""DINOv2's weights as an ONNX model.

A few of its channels are far larger than the rest, and 8 bits would have no steps left for the others. So the
tokens are kept as their cosine transform, which spreads each channel over all. The transform is orthogonal,
and is multiplied into the weights at no cost (Ashkboos et al., 2024, QuaRot). Its first coefficient is a
token's mean. That is kept at 0, so that a layer norm only has to divide by the root mean square.
"""

from collections.abc import Callable

import numpy as np
from scipy.fft import dct

from engine.learning.onnx_graph import FLOAT32, OnnxGraph
from engine.learning.quantisation import Affine, FloatLayers, Floats, IntegerLayers

Reader = Callable[[str], Floats]

QKV = tuple(f"attention.attention.{name}" for name in ("query", "key", "value"))
_PARTS = ("weight", "bias")


def converted(
    read: Reader, depth: int, heads: int, epsilon: float, colours: tuple[Floats, Floats], integers: bool
) -> bytes:
    """From `patches` of pixels and the transformed `positions`, to each layer's transformed tokens."""
    projection = _writing(_projection(read, *colours))
    width, values = projection.weight.shape
    graph = OnnxGraph(
        patches=(np.uint8, ("windows", "patches", values)), positions=(np.float32, ("tokens", width))
    )
    levels = graph.add("Sub", graph.add("Cast", "patches", to=FLOAT32), np.float32(128))
    patches = FloatLayers(graph).linear(levels, projection)
    with_class_token = graph.add("Pad", patches, np.array([0, 1, 0, 0, 0, 0]))
    states = [graph.add("Add", with_class_token, "positions")]
    for number in range(depth):
        # Every later block would magnify the first one's rounding.
        layers = IntegerLayers(graph) if integers and number else FloatLayers(graph)
        qkv, merge, up, down = _affines(read, f"encoder.layer.{number}.", heads)
        x, ones = states[-1], np.ones(width, np.float32)
        normed = graph.add("RMSNormalization", x, ones, epsilon=epsilon)
        parts = graph.split(layers.after_norm(normed, qkv), 3)
        attended = graph.add_contributed("MultiHeadAttention", *parts, num_heads=heads)
        x = graph.add("Add", x, layers.after_attention(attended, merge))
        normed = graph.add("RMSNormalization", x, ones, epsilon=epsilon)
        hidden = graph.add("Gelu", layers.after_norm(normed, up))
        states.append(graph.add("Add", x, layers.after_gelu(hidden, down)))
    return graph.serialised({str(layer): state for layer, state in enumerate(states)})


def _projection(read: Reader, mean: Floats, std: Floats) -> Affine:
    """For a patch's grey levels as they lie in memory, less 128."""
    weight, bias = (read(f"embeddings.patch_embeddings.projection.{part}") for part in _PARTS)
    weight = weight.transpose(0, 2, 3, 1) / std
    return Affine(weight.reshape(len(weight), -1), bias + (weight * (128 - mean)).sum(axis=(1, 2, 3)))


def _affines(read: Reader, prefix: str, heads: int) -> tuple[Affine, Affine, Affine, Affine]:
    """A block's four linear layers, with the transform and the gains of its norms and residuals in them."""

    def joined(*names: str) -> Affine:
        return Affine(
            *(np.concatenate([read(f"{prefix}{name}.{part}") for name in names]) for part in _PARTS)
        )

    def after(norm: str, *names: str) -> Affine:
        (gain, shift), (weight, bias) = joined(norm), joined(*names)
        # Not a matrix product, whose rounding may depend on the number of threads.
        return Affine(dct(weight * gain, norm="ortho"), bias + np.einsum("oi,i->o", weight, shift))

    def before(scale: str, name: str) -> Affine:
        gain, (weight, bias) = read(f"{prefix}{scale}.lambda1"), joined(name)
        return _writing(Affine(weight * gain[:, None], bias * gain))

    def by_head(rows: Floats) -> Floats:
        return dct(rows.reshape(heads, len(rows) // heads, -1), axis=1, norm="ortho").reshape(rows.shape)

    qkv, merge = after("norm1", *QKV), before("layer_scale1", "attention.output.dense")
    # Attention only averages each head's values, so those can be transformed as well.
    for part in qkv:
        part[-len(merge.bias) :] = by_head(part[-len(merge.bias) :])
    merge = merge._replace(weight=by_head(merge.weight.T).T)
    return qkv, merge, after("norm2", "mlp.fc1"), before("layer_scale2", "mlp.fc2")


def _writing(affine: Affine) -> Affine:
    """The layer with its outputs centred and transformed."""
    return Affine(*(dct(part - part.mean(axis=0), axis=0, norm="ortho") for part in affine))
