"""Seed groups: training what is missing, here or on Dask workers, and registering the result."""
