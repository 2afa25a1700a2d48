"""Metrics, thresholds, data maps, significance and the promotion verdict. No torch."""
