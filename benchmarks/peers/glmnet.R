# glmnet at its defaults on the given penalties, with early exit off.
source("timing.R")
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)

y <- read_doubles("y")
alphas <- read_doubles("alphas")
X <- if (file.exists(file.path(folder, "indptr"))) {
  starts <- read_doubles("indptr")
  sparseMatrix(i = read_doubles("indices"), p = starts, x = read_doubles("X"),
               dims = c(length(y), length(starts) - 1), index1 = FALSE)
} else {
  matrix(read_doubles("X"), length(y))
}

fit <- timed(function() glmnet(X, y, "binomial", lambda = alphas, standardize = FALSE))
write_doubles(as.matrix(coef(fit)), "answer")
