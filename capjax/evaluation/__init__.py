"""Scores, computed on the host. No JAX."""
