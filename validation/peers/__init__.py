"""Other programs, run on the rough worlds. Their results are cached beside each world."""
