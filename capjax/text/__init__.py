"""Sentences and references to figures. No JAX."""
