"""Labelled estimates and their summaries."""
