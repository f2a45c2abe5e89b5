"""Registries: experiments as they are written, and the checked settings that they resolve to."""
