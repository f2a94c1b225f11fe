"""Multiple-choice questions: from files and public data sets to three splits that share no passage."""
