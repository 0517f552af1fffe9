"""Many traits, on one machine or on a cluster."""
