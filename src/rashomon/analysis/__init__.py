"""The scores as an `evaluate` metric, for your own scripts."""
