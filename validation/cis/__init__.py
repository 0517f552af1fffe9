"""Studies of gene expression, real and simulated. Nothing here imports finecal."""
