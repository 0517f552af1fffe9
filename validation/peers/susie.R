# Fit susie_rss to each locus that susie.py wrote into this folder, and write the 95% sets.
options(matprod = "blas")
folder <- commandArgs(trailingOnly = TRUE)[1]
loci <- read.delim(file.path(folder, "loci.tsv"))
cat("trait\tblock\tsetting\tsignal\tpos\n")
for (i in seq_len(nrow(loci))) {
  locus <- loci[i, ]
  rows <- read.delim(file.path(folder, paste0(i, ".tsv")))
  X <- readBin(file.path(folder, paste0(i, ".bin")), "double", locus$people * nrow(rows), size = 4)
  dim(X) <- c(locus$people, nrow(rows))
  # The LD of X, with its eigenvectors from the smaller side of X. They serve only a diagnostic of
  # susieR's, and left to itself it spends most of its time on them.
  X <- scale(X) / sqrt(nrow(X) - 1)
  R <- crossprod(X)
  if (!locus$in_sample) {
    parts <- svd(X, nu = 0)
    attr(R, "eigen") <- list(values = parts$d^2, vectors = parts$v)
  }
  settings <- if (locus$in_sample) {
    list(exact = list(R_finite = FALSE, estimate_residual_variance = TRUE))
  } else {
    list(finite = list(R_finite = locus$people), eb = list(R_finite = locus$people, R_mismatch = "eb"))
  }
  for (setting in names(settings)) {
    set.seed(1)
    fit <- function(...) susieR::susie_rss(z = rows$z, R = R, n = locus$n, ...)
    sets <- suppressMessages(suppressWarnings(do.call(fit, settings[[setting]])))$sets$cs
    for (signal in seq_along(sets)) {
      lines <- paste(locus$trait, locus$block, setting, signal, rows$pos[sets[[signal]]], sep = "\t")
      writeLines(lines)
    }
  }
}
