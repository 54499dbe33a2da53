"""Running a frozen network on the processor with ONNX Runtime. No other module imports that library."""

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import torch
from numpy.typing import NDArray

from engine import __version__
from engine.files import replacing
from engine.folders import cache_folder

# Without this, the library reports to its maker over the network, from the moment that it is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # Windows's event tracing heeds only this.

_CONVERSION = 2  # Part of every cached model's key. Raise it with any change to how a network is converted.


class OnnxNetwork:
    """A serialised ONNX model. It runs on as many threads as torch would use in the calling thread."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._idle: dict[int, list[onnxruntime.InferenceSession]] = defaultdict(list)

    def __call__(self, outputs: Sequence[str] | None = None, **inputs: NDArray) -> list[NDArray]:
        # A session's threads are fixed, and would be divided among its callers. So each borrows its own.
        threads = torch.get_num_threads()
        try:
            session = self._idle[threads].pop()
        except IndexError:
            session = _session(self._model, threads)
        try:
            return session.run(outputs, inputs)
        except Exception as error:
            if any(words in str(error) for words in ("Failed to allocate", "bad_alloc", "bad allocation")):
                raise MemoryError from error
            raise
        finally:
            self._idle[threads].append(session)


def _session(model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # It would be planned, and kept, for every size of image.
    options.log_severity_level = 4  # Its errors are raised. It would print them too.
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Leaves the cores to torch.
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def cached_model(recipe: tuple[object, ...], convert: Callable[[], bytes]) -> bytes:
    """What `convert` gives, kept in the cache folder under all that it depends on, after a checksum."""
    key = __version__, _CONVERSION, onnxruntime.__version__, recipe
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    file = cache_folder() / "networks" / name[:32]
    with suppress(OSError), file.open("rb") as stored:
        if stored.read(4) == _checksum(model := stored.read()) and model:
            return model
    model = convert()
    with suppress(OSError), replacing(file) as draft:  # Only time is lost if it cannot be kept.
        draft.write_bytes(_checksum(model) + model)
    return model


def _checksum(model: bytes) -> bytes:
    return zlib.crc32(model).to_bytes(4)
