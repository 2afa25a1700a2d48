"""Other tools' training records and predictions."""
