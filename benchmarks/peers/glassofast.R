# glassoFast along `alphas`, warm-started, with the diagonal unpenalised.
source("timing.R")
library(glassoFast)

S <- read_doubles("S")
S <- matrix(S, sqrt(length(S)))
thr <- read_doubles("thr")
penalties <- lapply(read_doubles("alphas"), function(a) a * (1 - diag(nrow(S))))

last <- timed(function() {
  fit <- glassoFast(S, penalties[[1]], thr = thr)
  for (rho in penalties[-1]) {
    fit <- glassoFast(S, rho, thr = thr, start = "warm", w.init = fit$w, wi.init = fit$wi)
  }
  fit
})
write_doubles(last$wi, "answer")
