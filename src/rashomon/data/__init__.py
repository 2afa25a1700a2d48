"""Readers, splits, stable example ids, fingerprints and upsampling."""
