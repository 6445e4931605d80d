"""People's files in, Records out. No JAX."""
