"""Each metric turns captions into Measures."""
