"""The networks of a cell model, each with its training, and `model.py`, which holds them together."""
