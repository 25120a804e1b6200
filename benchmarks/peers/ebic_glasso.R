# NetworkComparisonTest's work for one permutation: an EBICglasso for each group.
source("timing.R")
suppressMessages(library(qgraph))

y <- read_doubles("y")
X <- matrix(read_doubles("X"), length(y))
networks <- timed(function() {
  lapply(split(seq_along(y), sample(y)), function(rows) {
    suppressMessages(suppressWarnings(EBICglasso(cor(X[rows, ]), length(rows), 0.5)))
  })
})
write_doubles(networks[[1]], "answer")
