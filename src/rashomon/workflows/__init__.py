"""One module per command, and what the training commands share."""
