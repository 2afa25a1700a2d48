"""Every MLflow call, and the stored formats."""
