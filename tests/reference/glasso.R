# Writes glasso.csv. Run `Rscript glasso.R` in this folder.
# The data are mtcars, which comes with R (Henderson and Velleman, 1981).
library(glasso)

S <- cor(mtcars)
p <- ncol(S)
uneven <- outer(1:p, 1:p, function(i, j) c(0, 0.5, 1, 2)[(i + j) %% 4 + 1])

rows <- function(name, alpha, m) data.frame(name, alpha, signif(unname(m), 12))
table <- rbind(rows("S", NA, S), rows("weights", NA, uneven))
for (name in c("plain", "weighted")) {
  weights <- if (name == "plain") matrix(1, p, p) else uneven
  for (alpha in c(0.6, 0.2, 0.02)) {
    fit <- glasso(S, alpha * weights, thr = 1e-12, penalize.diagonal = FALSE)
    table <- rbind(table, rows(name, alpha, fit$wi))
  }
}
write.csv(table, "glasso.csv", row.names = FALSE, quote = FALSE)
