# Seconds, and then each pair of traits' highest H4, with the reading of the files included.
# Arguments: bf_bf, abf or susie, and the folder that coloc.py wrote.
suppressMessages({library(coloc); library(data.table)})
options(matprod = "blas")
arguments <- commandArgs(TRUE)
read <- function(name, ...) fread(file.path(arguments[2], name), ...)

bayes_factors <- function() {
  signals <- function(rows) {
    lbf <- t(as.matrix(rows[, paste0("lbf_variable", 1:10)]))
    colnames(lbf) <- rows$variant
    lbf[rowSums(lbf != 0) > 0, , drop = FALSE]
  }
  first <- signals(read("first.lbf.tsv"))
  genes <- split(read("genes.lbf.tsv"), by = "molecular_trait_id")
  sapply(genes, function(rows) max(coloc.bf_bf(first, signals(rows))$summary$PP.H4.abf))
}

statistics <- function(method) {
  blocks <- lapply(c("first.tsv", "second.tsv"), function(name) split(read(name), by = "chrom"))
  if (method == "susie") dosages <- t(as.matrix(read("dosages.tsv"))) + 0
  mapply(function(first, second) {
    both <- lapply(list(first, second), function(rows) {
      list(beta = rows$beta, varbeta = rows$se^2, snp = rows$id, N = rows$n[1], type = "quant", sdY = 1)
    })
    if (method == "abf") return(coloc.abf(both[[1]], both[[2]])$summary[["PP.H4.abf"]])
    # From genotypes, susieR is quicker than from the LD matrix that runsusie would give it.
    fits <- lapply(both, function(own) {
      z <- own$beta / sqrt(own$varbeta)
      fit <- susieR::susie_rss(z = z, X = dosages, n = own$N, R_finite = nrow(dosages))
      colnames(dosages) <- own$snp
      annotate_susie(fit, own$snp, cor(dosages[, unique(unlist(fit$sets$cs)), drop = FALSE]))
    })
    max(0, coloc.susie(fits[[1]], fits[[2]])$summary$PP.H4.abf, na.rm = TRUE)
  }, blocks[[1]], blocks[[2]])
}

invisible(capture.output(seconds <- system.time(suppressMessages(suppressWarnings(
  h4 <- if (arguments[1] == "bf_bf") bayes_factors() else statistics(arguments[1])
)))[[3]]))
cat(seconds, format(h4, digits = 15), "\n")
