# cv.glmnet at its defaults, with ten folds, on the given penalties and early exit off.
source("timing.R")
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)

y <- read_doubles("y")
alphas <- read_doubles("alphas")
X <- matrix(read_doubles("X"), length(y))

set.seed(0)
fit <- timed(function() cv.glmnet(X, y, family = "binomial", lambda = alphas, nfolds = 10))
write_doubles(fit$lambda.min, "answer")
