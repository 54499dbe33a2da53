"""Seeded drawings of breast tissue in H&E, for the demo and for tests. No patient is in them."""

from engine.tissue.synthetic.images import (
    MPP,
    SLIDE_SIZE,
    SyntheticImage,
    draw_tile,
    outline_of,
    save_slide,
    save_tile,
)

__all__ = ["MPP", "SLIDE_SIZE", "SyntheticImage", "draw_tile", "outline_of", "save_slide", "save_tile"]
