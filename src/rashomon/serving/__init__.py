"""A stored classifier at work: for `predict`, and as the model that MLflow serves."""
