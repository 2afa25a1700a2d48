"""The optimizer step, eager or as a CUDA graph."""
