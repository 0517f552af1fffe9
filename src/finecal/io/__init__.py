"""Files, delimited text, frames and tables."""
