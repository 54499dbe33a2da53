"""torch-geometric's layers, imported without what they do not need.

The library would also import its data sets, which bring `transformers`, and PyTorch's compiler. That is two
seconds of every command and worker. Either can still be imported afterwards.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import torch  # noqa: F401  It must be whole before a part of it is left out.


@contextmanager
def _left_out(*names: str) -> Iterator[None]:
    empty = {name: ModuleType(name) for name in names if name not in sys.modules}
    sys.modules.update(empty)
    try:
        yield
    finally:
        for name in empty:
            del sys.modules[name]


with _left_out("torch._dynamo", "torch_geometric.datasets"):
    from torch_geometric.nn import GATConv, GCNConv, GINConv, MessagePassing, global_mean_pool
    from torch_geometric.utils import scatter

__all__ = ["GATConv", "GCNConv", "GINConv", "MessagePassing", "global_mean_pool", "scatter"]

# Each kind of layer would write a source file for TorchScript into the temporary folder, and leave it there.
MessagePassing._set_jittable_templates = lambda *_: None
