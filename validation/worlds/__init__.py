"""Rough worlds: simulated GWAS files and panels with the faults of real ones, and their truth.

Only `running` imports finecal. The simulator shares no code with the method that it tests.
"""
