# Shared by the R peers: arrays travel as raw doubles in the folder given as argument.
folder <- commandArgs(trailingOnly = TRUE)[1]

read_doubles <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}

write_doubles <- function(values, name) {
  writeBin(as.double(values), file.path(folder, name))
}

# The least time of at least one run and at most a second's worth, as in timing.py.
timed <- function(call) {
  seconds <- c()
  while (sum(seconds) < 1 && length(seconds) < 30) {
    start <- Sys.time()
    value <- call()
    seconds <- c(seconds, as.double(Sys.time() - start, units = "secs"))
  }
  write_doubles(min(seconds), "seconds")
  value
}
