"""A result's tables and record, and the folder that stores them."""
