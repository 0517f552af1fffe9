"""Colocalisation: whether two traits' signals have one cause."""
