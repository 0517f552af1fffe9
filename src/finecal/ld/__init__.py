"""Linkage disequilibrium: the correlations between variants."""

from finecal.ld.core import LD, from_block, standardize

__all__ = ["LD", "from_block", "standardize"]
