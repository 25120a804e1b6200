"""Summaries, plots, the HTML report and graph export, all made from a `Fit`."""
