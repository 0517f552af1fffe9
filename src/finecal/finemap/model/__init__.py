"""The posterior over a locus's causes, and the prior that it needs."""
