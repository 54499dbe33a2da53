"""TIFF files: which pages make which images, what their metadata say, and their pixels."""
