"""Training one model, on any task and any device."""
