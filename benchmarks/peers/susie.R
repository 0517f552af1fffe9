# Seconds that susie_rss takes from genotypes to sets. Arguments: a folder, and the study's size.
arguments <- commandArgs(TRUE)
numbers <- function(name) readBin(file.path(arguments[1], name), "double", 1e7)
z <- numbers("z")
X <- matrix(numbers("dosages"), ncol = length(z))
fit <- function(variants, ...) {
  n <- as.numeric(arguments[2])
  suppressMessages(susieR::susie_rss(z[variants], X = X[, variants], n = n, R_finite = nrow(X), ...))
}
invisible(fit(1:50))
cat("finite", system.time(fit(TRUE))[[3]], "\n")
cat("eb", system.time(fit(TRUE, R_mismatch = "eb"))[[3]], "\n")
