"""Arrays in, numbers out. Every difference is B minus A.

To follow a verdict, read `variance.py`, which measures scores and their noise, and then `verdict.py`.
"""
