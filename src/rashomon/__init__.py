"""Is text classifier B really better than A, on which examples, and for whom?"""

__version__ = "0.1.0"
