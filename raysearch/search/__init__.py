"""The search itself: a durable study, what to try next, and the workers that try it."""
