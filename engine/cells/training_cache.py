"""What training keeps in the cache, so that a cancelled one resumes and the next is quick.

A cache that cannot be read or written costs only time.
"""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

import engine
from engine.files import replacing
from engine.folders import cache_folder

log = logging.getLogger(__name__)


def load_or_train(key: tuple[object, ...], network: nn.Module, train: Callable[[], None]) -> None:
    """Load `network` from the cache, or train it and cache it. `key` holds all that it depends on."""
    file = _file((type(network).__name__, key), ".safetensors")
    with suppress(OSError, SafetensorError):
        network.load_state_dict(load_file(file))
        network.eval()
        return
    train()
    try:
        with replacing(file) as draft:
            save_file({part: tensor.contiguous() for part, tensor in network.state_dict().items()}, draft)
    except (OSError, SafetensorError) as error:
        log.warning("A trained part was not cached: %s", error)


class TrainingCache:
    """Rows of bytes by digest. `key` holds all else that they depend on."""

    def __init__(self, key: tuple[object, ...]) -> None:
        self._file = _file(key, ".sqlite")

    def fetch(self, digests: Sequence[bytes]) -> dict[bytes, bytes]:
        query = f"SELECT * FROM rows WHERE digest IN ({','.join('?' * len(digests))})"
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._file)) as database:
            return dict(database.execute(query, digests))
        return {}

    def keep(self, rows: Mapping[bytes, bytes]) -> None:
        with suppress(OSError, sqlite3.Error):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS rows (digest BLOB PRIMARY KEY, row BLOB)")
                database.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", rows.items())


def _file(key: tuple[object, ...], suffix: str) -> Path:
    name = hashlib.sha256(repr((engine.__version__, *key)).encode()).hexdigest()
    return cache_folder() / "cells" / f"{name[:32]}{suffix}"
