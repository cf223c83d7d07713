"""Layers that train faster on a CPU than the stock ones."""
