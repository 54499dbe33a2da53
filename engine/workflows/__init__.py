"""The jobs that the window and the command line run.

The window imports these modules to name their jobs, and its process must never load torch, numba or
scikit-learn (seconds, holding the GIL). So a job imports those parts of the engine inside its body.
"""
