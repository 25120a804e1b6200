# Writes glmnet_products_data.csv and glmnet_products.csv. Run it in this folder.
# The data are two species of iris, which comes with R (Anderson, 1935).
library(glmnet)
glmnet.control(fdev = 0, devmax = 1)

y <- rep(0:1, c(50, 40))
X <- as.matrix(iris[c(1:50, 101:140), 1:4])
X <- signif(scale(X - apply(X, 2, ave, y)), 6)
write.csv(data.frame(y, X), "glmnet_products_data.csv", row.names = FALSE, quote = FALSE)

# The pairs run (1, 1), (1, 2), ..., (2, 2), ...
pairs <- which(lower.tri(diag(4), diag = TRUE), arr.ind = TRUE)
products <- unname(X[, pairs[, "col"]] * X[, pairs[, "row"]])

# glmnet rescales weights to a mean of one, which these already have.
weights <- list(plain = rep(1, 10), weighted = c(0, 0.5, 2, 1.5, 1, 0.5, 2, 1, 0.5, 1))
alpha <- c(0.3, 0.1, 0.03, 0.01, 0.001)
table <- NULL
for (name in names(weights)) {
  fit <- glmnet(
    products, y, "binomial", lambda = alpha, penalty.factor = weights[[name]],
    standardize = FALSE, thresh = 1e-20, maxit = 1e7
  )
  table <- rbind(table, data.frame(
    name, alpha, intercept = signif(fit$a0, 10),
    coef = signif(t(as.matrix(fit$beta)), 10),
    weight = matrix(weights[[name]], length(alpha), 10, byrow = TRUE)
  ))
}
write.csv(table, "glmnet_products.csv", row.names = FALSE, quote = FALSE)
