"""Lengths and areas as people read them: in µm or mm when the pixel size is known, else in pixels."""


def length_text(pixels: float, mpp: float | None) -> str:
    if mpp is None:
        return f"{_number(pixels)} px"
    microns = pixels * mpp
    return f"{_number(microns / 1000)} mm" if microns >= 999.5 else f"{_number(microns)} µm"


def area_text(pixels: float, mpp: float | None, part_of: float = 0.0) -> str:
    """An area in words. With `part_of`, it takes the unit of that whole, so that parts can be compared."""
    if mpp is None:
        return f"{_number(pixels)} px²"
    microns = pixels * mpp**2
    return (
        f"{_number(microns / 1e6)} mm²" if max(pixels, part_of) * mpp**2 >= 1e5 else f"{_number(microns)} µm²"
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
