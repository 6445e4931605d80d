"""From Records to batches of arrays."""
