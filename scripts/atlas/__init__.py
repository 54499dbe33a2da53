"""Drawings of the growth patterns of breast lesions, from which `engine.tissue.atlas` learns."""
