"""Schemas, the records that pass between packages, and errors."""
