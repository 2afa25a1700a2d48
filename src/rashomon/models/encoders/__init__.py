"""Hugging Face encoders: loading them, and turning tokens into text vectors."""
