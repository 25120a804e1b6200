"""Plots, the HTML report and graph export."""
