"""Checking stored geometry before GEOS reads it: deeply nested collections would overflow its stack."""

import struct

from engine.errors import EvidiaError

_DEEPEST = 8
_HEAD = struct.Struct("<BI")  # Little-endian, as Evidia writes it, and the type.
_COUNT = struct.Struct("<I")
_POINT, _LINE, _POLYGON, _COLLECTIONS = 1, 2, 3, range(4, 8)
_XY_BYTES = 16


def checked_wkb(stored: bytes | str) -> bytes:
    """The WKB of `stored`, which may be in hex, if it is whole and not nested too deep."""
    try:
        wkb = bytes.fromhex(stored) if isinstance(stored, str) else stored
        if _end(wkb, 0, _DEEPEST) <= len(wkb):
            return wkb
    except (struct.error, TypeError, ValueError):
        pass
    raise EvidiaError("An outline in the project is damaged. Open one of its backups.")


def _end(wkb: bytes, at: int, depth: int) -> int:
    order, kind = _HEAD.unpack_from(wkb, at)
    if order != 1 or not depth or kind not in (_POINT, _LINE, _POLYGON, *_COLLECTIONS):
        raise ValueError
    at += _HEAD.size
    if kind == _POINT:
        return at + _XY_BYTES
    if kind == _LINE:
        return _after_points(wkb, at)
    (count,), at = _COUNT.unpack_from(wkb, at), at + _COUNT.size
    for _ in range(count):
        at = _after_points(wkb, at) if kind == _POLYGON else _end(wkb, at, depth - 1)
    return at


def _after_points(wkb: bytes, at: int) -> int:
    return int(at + _COUNT.size + _XY_BYTES * _COUNT.unpack_from(wkb, at)[0])
