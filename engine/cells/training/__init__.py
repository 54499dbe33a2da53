"""Training cell models and measuring them. `experiments.py` is the way in."""
