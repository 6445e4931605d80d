"""The parts that networks are built from, each written once."""
