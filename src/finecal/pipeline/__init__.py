"""One run, as a few named steps; and the other commands that are made of those steps."""
