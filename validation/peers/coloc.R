# Run coloc.abf or coloc.susie on each block that coloc.py wrote into a folder, and write its H4.
options(matprod = "blas")
suppressMessages(library(coloc))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
method <- arguments[2]
blocks <- read.delim(file.path(folder, "blocks.tsv"))

dataset <- function(rows) {
  list(beta = rows$beta, varbeta = rows$se^2, snp = rows$id, type = "quant", sdY = 1)
}

fine_map <- function(rows, X, n) {
  rows <- rows[rows$column > 0, ]
  X <- X[, rows$column]
  set.seed(1)
  # Given the genotypes, susieR makes the fit that it would from their LD, in half the time.
  fit <- susieR::susie_rss(z = rows$beta / rows$se, X = X, n = n, R_finite = nrow(X))
  colnames(X) <- rows$id
  annotate_susie(fit, rows$id, crossprod(X[, unique(unlist(fit$sets$cs)), drop = FALSE]))
}

for (i in seq_len(nrow(blocks))) {
  block <- blocks[i, ]
  path <- function(ending) file.path(folder, paste0(block$block, ending))
  traits <- lapply(c(".first", ".second"), function(ending) read.delim(path(ending)))
  invisible(capture.output(suppressMessages(suppressWarnings(
    h4 <- if (method == "abf") {
      coloc.abf(dataset(traits[[1]]), dataset(traits[[2]]))$summary[["PP.H4.abf"]]
    } else {
      X <- readBin(path(".bin"), "double", file.size(path(".bin")) / 4, size = 4)
      X <- scale(matrix(X, block$people)) / sqrt(block$people - 1)
      fits <- lapply(traits, fine_map, X, block$n)
      coloc.susie(fits[[1]], fits[[2]])$summary$PP.H4.abf
    }
  ))))
  # With no credible set for one trait, coloc.susie gives no answer.
  cat(block$block, if (all(is.na(h4))) "" else max(h4, na.rm = TRUE), sep = "\t")
  cat("\n")
}
