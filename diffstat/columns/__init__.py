"""What a column holds, by rules that files, formulas and arrays share."""
