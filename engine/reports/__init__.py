"""Figures and pictures made from results."""
