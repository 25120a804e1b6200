"""The frozen record of a fit, from which all that is shown or saved is made."""
