"""The image canvas: camera, tiles, overlays and tools."""
