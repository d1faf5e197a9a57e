"""Search spaces, and one Optuna study for each fold."""
