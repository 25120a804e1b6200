"""The three models: labelled data in, results out."""
