"""The science: what raysearch tunes out of the box."""
