"""What a user asks for: the settings, and reading them from files and overrides."""
