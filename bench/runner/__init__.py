"""A run's plan, its fold jobs, and where they execute."""
