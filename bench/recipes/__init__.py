"""Recipes for the real data sets. Each writes `corpus` and `queries` files into a folder."""
