"""The coverage method of Hutchinson, Watson and Wallace (2020)."""
