"""The variants that could be causal in a locus, and what each study says of them."""
