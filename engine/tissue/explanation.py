"""Why a tile got its verdict, superpixel by superpixel."""

import zlib
from dataclasses import dataclass

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from engine.errors import EvidiaError

_MOST_BYTES = 64 * 2**20
_EMBEDDED = b"embedded"


@dataclass(frozen=True)
class Explanation:
    labels: NDArray[np.int32]  # (height, width), spanning the tile: the node of each pixel, or -1.
    centres: NDArray[np.float32]  # (nodes, 2): x and y as shares of the tile's width and height.
    attention: NDArray[np.float32]  # (nodes,): causal attention αc. Trivial attention is 1 − αc.
    logits: NDArray[np.float32]  # (nodes, classes): each node's part of the calibrated logits.
    edges: NDArray[np.int32]  # (edges, 2)
    edge_attention: NDArray[np.float32]  # (edges,): βc, the mean of both directions.
    embedding: NDArray[np.float16] | None = None  # Of the tile. The first release stored none.
    # (nodes,), on morphology: the probability of carcinoma round each, and its epithelial nuclei.
    local: NDArray[np.float32] | None = None
    epithelial: NDArray[np.float32] | None = None
    nuclei: NDArray[np.float16] | None = None  # For `engine.tissue.findings.outlines_behind`.

    def evidence(self, class_index: int) -> NDArray[np.float32]:
        """What each node adds to the log-odds of a class against the others. Negative speaks against."""
        return self.logits[:, class_index] - np.delete(self.logits, class_index, axis=1).mean(axis=1)

    def to_bytes(self) -> bytes:
        """Encode it as projects store it: deflated safetensors, with labels as steps from the row above.

        The embedding follows, then its size and a mark, so that a search need inflate nothing.
        """
        arrays = {
            name: array for name, array in vars(self).items() if array is not None and name != "embedding"
        }
        arrays["labels"] = np.diff(self.labels, axis=0, prepend=np.int32(0))
        plain = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        packed = bytes(imagecodecs.zlibng_encode(plain, level=2))  # zlib's format, in a third of its time.
        if self.embedding is None:
            return packed
        return packed + self.embedding.astype("<f2").tobytes() + len(self.embedding).to_bytes(4) + _EMBEDDED

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Explanation":
        try:
            arrays = load(zlib.decompressobj().decompress(stored, _MOST_BYTES))
            arrays["labels"] = arrays["labels"].cumsum(axis=0, dtype=np.int32)
            return cls(**arrays, embedding=embedding_in(stored))
        except (zlib.error, SafetensorError, KeyError, TypeError):
            raise EvidiaError("The stored evidence of a tile is damaged.") from None


def embedding_in(stored: bytes) -> NDArray[np.float16] | None:
    """Read only the embedding of a stored explanation, if it has one."""
    if not stored.endswith(_EMBEDDED):
        return None
    end = len(stored) - len(_EMBEDDED) - 4
    start = end - 2 * int.from_bytes(stored[end : end + 4])
    return np.frombuffer(stored[start:end], "<f2") if 0 < start < end else None
