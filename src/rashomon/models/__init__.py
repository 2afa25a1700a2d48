"""Tokenising, encoders, the four architectures, losses and inference."""
