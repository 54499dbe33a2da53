"""One reader for photographs and slides; scale, tiling, tissue and stain."""
