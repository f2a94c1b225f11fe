"""From questions to activations: prompts, a frozen model, and the passes that share work between statements."""
