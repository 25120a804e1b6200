# Writes glmnet_data.csv and glmnet.csv. Run `Rscript glmnet.R` in this folder.
# The data are mtcars, which comes with R (Henderson and Velleman, 1981).
library(glmnet)
glmnet.control(fdev = 0, devmax = 1)

y <- mtcars$am
X <- as.matrix(mtcars[names(mtcars) != "am"])
write.csv(data.frame(y, X), "glmnet_data.csv", row.names = FALSE, quote = FALSE)

# glmnet rescales weights to a mean of one, which these already have.
weights <- list(plain = rep(1, 10), weighted = c(0, 0.5, 2, 1.5, 1, 0.5, 2, 1, 0.5, 1))
alpha <- c(2, 0.5, 0.1, 0.03, 0.01)
table <- NULL
for (name in names(weights)) {
  fit <- glmnet(
    X, y, "binomial", lambda = alpha, penalty.factor = weights[[name]],
    standardize = FALSE, thresh = 1e-20, maxit = 1e7
  )
  table <- rbind(table, data.frame(
    name, alpha, intercept = signif(fit$a0, 10),
    coef = signif(t(as.matrix(fit$beta)), 10),
    weight = matrix(weights[[name]], length(alpha), 10, byrow = TRUE)
  ))
}
write.csv(table, "glmnet.csv", row.names = FALSE, quote = FALSE)
