"""Linkage disequilibrium: the correlations between variants."""

from finecal.ld.core import LD, from_block, from_sound_block, measure, standardize

__all__ = ["LD", "from_block", "from_sound_block", "measure", "standardize"]
