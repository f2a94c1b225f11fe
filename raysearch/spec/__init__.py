"""The search file: read, merged with what it extends, and checked against the trainable."""
