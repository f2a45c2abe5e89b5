"""Searching for settings with Optuna, by validation scores alone."""
