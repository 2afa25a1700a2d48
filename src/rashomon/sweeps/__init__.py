"""Tuning a recipe with Optuna."""
