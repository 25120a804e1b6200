# Writes vignette_glmnet.csv and vignette_glasso.csv, for vignettes/from_statsmodels_and_r.md.
# Run `Rscript vignette.R` in this folder.
library(glasso)
library(glmnet)

data <- read.csv("../../diffstat/datasets/wdbc.csv.gz", check.names = FALSE)
X <- as.matrix(data[c("mean radius", "mean texture", "mean smoothness", "mean concavity", "mean symmetry")])
y <- data$group == "malignant"

slopes <- function(...) coef(glmnet(X, y, "binomial", thresh = 1e-16, ...))[-1, 1]
write.csv(signif(cbind(
  plain = slopes(lambda = 0.05),
  first_free = slopes(lambda = 0.05, penalty.factor = c(0, 1, 1, 1, 1))
), 8), "vignette_glmnet.csv")

above <- function(matrix) t(matrix)[lower.tri(matrix)] # row by row, as diffstat orders pairs
change <- function(...) {
  partial <- function(rows) -cov2cor(glasso(cor(X[rows, ]), thr = 1e-12, ...)$wi)
  above(partial(y) - partial(!y))
}
write.csv(signif(cbind(
  free_diagonal = change(rho = 0.1, penalize.diagonal = FALSE),
  default = change(rho = 0.1),
  benign_precision = above(glasso(cor(X[!y, ]), rho = 0.1, thr = 1e-12)$wi)
), 8), "vignette_glasso.csv", row.names = FALSE)
