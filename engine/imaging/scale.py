"""Pixel sizes, in µm a pixel (mpp): which ones to believe."""

from engine.errors import EvidiaError

MPP_RANGE = (0.02, 10.0)
"""From a 100× oil lens to a 1× overview. Screen and print resolutions (72 to 2400 dpi) lie above it."""

MICRONS_IN = {
    "nm": 1e-3,
    "µm": 1.0,  # The micro sign,
    "μm": 1.0,  # the Greek letter,
    "\\u00b5m": 1.0,  # and ImageJ's escape for it.
    "um": 1.0,
    "micron": 1.0,
    "microns": 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "inch": 25_400.0,
}


def plausible_mpp(value: float | str | None) -> float | None:
    """A pixel size that a file states, or None if no microscope could have given it."""
    try:
        mpp = float(value or 0)
    except ValueError:
        return None
    # Files store a ratio of integers, so 0.8 comes back as 0.7999999.
    return round(mpp, 6) if MPP_RANGE[0] <= mpp <= MPP_RANGE[1] else None


def checked_mpp(value: float) -> float:
    """A pixel size that a user gave."""
    low, high = MPP_RANGE
    if not low <= value <= high:
        raise EvidiaError(
            f"The pixel size must be between {low:g} and {high:g} µm a pixel, not {value:g}; "
            "a 20× scan has about 0.5."
        )
    return float(value)


def square_mpp(across: float | str | None, down: float | str | None) -> float | None:
    """One size from a file's two. Oblong pixels have none: every length but one would be wrong."""
    x, y = plausible_mpp(across), plausible_mpp(down)
    if x is None or y is None or abs(x - y) > 0.02 * x:
        return None
    return round((x + y) / 2, 6)


def mpp_from_resolution(across: float, down: float, unit: str) -> float | None:
    """The size that a resolution in pixels a `unit` stands for."""
    microns = MICRONS_IN.get(unit.lower())
    if microns is None or not across or not down:
        return None
    return square_mpp(microns / across, microns / down)
