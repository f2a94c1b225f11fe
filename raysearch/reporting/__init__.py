"""One HTML file that says what won, whether the win is real, and what to try next."""
