"""Cervical cells: find, outline and measure, classify, weigh the evidence, decide."""
