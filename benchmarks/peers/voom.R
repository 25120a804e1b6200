# limma-voom from raw counts, with samples in rows, to its adjusted p-values.
source("timing.R")
suppressMessages(library(edgeR))

y <- read_doubles("y")
counts <- t(matrix(read_doubles("X"), length(y)))
design <- model.matrix(~y)
top <- timed(function() {
  d <- DGEList(counts)
  d <- calcNormFactors(d[filterByExpr(d, group = y), , keep.lib.sizes = FALSE])
  topTable(eBayes(lmFit(voom(d, design), design)), 2, Inf)
})
write_doubles(top$adj.P.Val, "answer")
