"""Everything that Evidia computes and stores. No Qt, no printing."""

__version__ = "0.2.0"
