# limma's discoveries for omics.py: Rscript limma.R TABLE SPLITS OUT voom|plain
# SPLITS has the columns split, sample, group and block.
suppressMessages(library(edgeR))
args <- commandArgs(TRUE)
values <- as.matrix(read.csv(args[1], row.names = 1, check.names = FALSE))
splits <- read.csv(args[2], colClasses = "character")
found <- lapply(split(splits, splits$split), function(rows) {
  y <- values[, rows$sample]
  paired <- length(unique(rows$block)) > 1
  design <- model.matrix(if (paired) ~ group + block else ~group, rows)
  if (args[4] == "voom") {
    y <- DGEList(y)
    y <- y[filterByExpr(y, group = rows$group), , keep.lib.sizes = FALSE]
    y <- voom(calcNormFactors(y), design)
  }
  top <- topTable(eBayes(suppressWarnings(lmFit(y, design))), 2, Inf)
  top <- top[which(top$adj.P.Val <= 0.05), ]
  data.frame(split = rep(rows$split[1], nrow(top)), name = rownames(top), change = top$logFC)
})
write.csv(do.call(rbind, found), args[3], row.names = FALSE)
