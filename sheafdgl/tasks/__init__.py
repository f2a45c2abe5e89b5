"""What a `task` plugin is, and what it is made of. The built-in tasks are plugins."""
