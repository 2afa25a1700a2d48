"""Arrays in, numbers out. Nothing here knows a text, a run or a sentence."""
