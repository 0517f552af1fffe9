"""Many molecular traits from one file: read once, screened together, and fine-mapped in blocks."""
