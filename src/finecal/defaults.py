"""Defaults that the command and the library share. This file imports nothing."""

VERSION = "0.2.0"

LEVEL = 0.95
ALPHA = 5e-8
FDR = 0.05
MAX_SIGNALS = 10
REPLICATES = 1000
SEED = 0
COVERAGE_MODELS = ("selection", "published")
UNEVEN_RULES = ("impute", "rescale", "none")
EXPORT_FORMATS = ("xlsx", "lbf")

P12 = 5e-6
SHARED = 0.8
"""The H4 from which two signals count as sharing a cause."""

PREVALENCE = 0.01
ARRAY_DENSITY = 200.0
PANEL_SAMPLES = 500
HERITABILITY = 0.4
GENOME_BLOCKS, GENOME_CAUSAL, GENOME_N = 4000, 10_000, 100_000
INDEPENDENT_VARIANTS, CAUSAL_SHARE, INDEPENDENT_N = 1_000_000, 0.01, 50_000
