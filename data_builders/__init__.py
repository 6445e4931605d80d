"""TFDS builders. capjax finds them through the entry point group `capjax.builders`."""
