"""The built-in search files."""
