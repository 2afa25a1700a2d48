"""The loop, the step and checkpoints."""
