"""What a fit returns: its record, as labelled tables and methods."""
