"""Superpixel graphs of H&E tiles, classified and explained by CA-GAT."""
