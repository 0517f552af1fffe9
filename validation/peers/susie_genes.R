# Fit susie to each gene that susie_genes.py wrote into this folder. The genotypes and expression
# are already free of the mean and the covariates, so each row is one degree of freedom.
options(matprod = "blas")
folder <- commandArgs(trailingOnly = TRUE)[1]
genes <- read.delim(file.path(folder, "genes.tsv"))
cat("trait\tseconds\tplace\tsignal\tpip\tbeta_corrected\n")
for (i in seq_len(nrow(genes))) {
  gene <- genes[i, ]
  start <- proc.time()
  values <- readBin(file.path(folder, paste0(i, ".bin")), "double", gene$n * (gene$p + 1), size = 4)
  dim(values) <- c(gene$n, gene$p + 1)
  X <- values[, -1]
  set.seed(1)
  fit <- suppressMessages(suppressWarnings(susieR::susie(X, values[, 1], intercept = FALSE)))
  seconds <- sum((proc.time() - start)[1:2])
  signal <- rep(NA, gene$p)
  for (k in rev(seq_along(fit$sets$cs))) signal[fit$sets$cs[[k]]] <- k
  marginal <- crossprod(X, fit$fitted) / colSums(X^2)
  writeLines(paste(gene$trait, seconds, seq_len(gene$p) - 1, signal, fit$pip, marginal, sep = "\t"))
}
