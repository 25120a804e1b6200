# Writes limma.csv: simulated values with a few gaps, and limma's moderated tests of them.
library(limma)
set.seed(1)
y <- matrix(rnorm(80 * 8), 80, dimnames = list(NULL, paste0("s", 1:8)))
y <- round(y * sqrt(5 / rchisq(80, 5)) + outer(1:80 <= 8, rep(c(0, 3), each = 4)), 3)
y[cbind(11:18, 1:8)] <- NA
group <- rep(0:1, each = 4)
designs <- list(
  plain = model.matrix(~group),
  paired = model.matrix(~ group + factor(0:7 %% 4)),
  adjusted = model.matrix(~ group + sin(0:7))
)
out <- data.frame(y)
for (name in names(designs)) {
  rows <- if (name == "paired") complete.cases(y) else TRUE
  fit <- eBayes(lmFit(y[rows, ], designs[[name]]))
  out[rows, paste0(name, c("_t", "_p"))] <- signif(cbind(fit$t[, 2], fit$p.value[, 2]), 8)
}
write.csv(out, "limma.csv", row.names = FALSE)
cat("limma", format(packageVersion("limma")), "\n")
