# Time R's mirt or TAM on a design. Arguments: package, design, calls, folder. R compiles nothing,
# so one call is enough.
args <- commandArgs(trailingOnly = TRUE)
design <- args[2]
folder <- args[4]
read <- function(name) as.matrix(read.csv(file.path(folder, paste0(name, ".csv")), header = FALSE))
responses <- read("responses")
about <- read("about")
suppressMessages(library(args[1], character.only = TRUE))

blocks <- function(k) paste0("F", k, " = ", paste(range(which(about == k)), collapse = "-"))
started <- Sys.time()
fit <- switch(design,
  groups = tam.mml.2pl(responses, group = about[, 1], verbose = FALSE),
  regression = tam.mml.2pl(responses, Y = about, verbose = FALSE),
  bifactor = bfactor(responses, about[, 1] + 1, verbose = FALSE),
  dimensions = mirt(responses, paste(c(sapply(0:2, blocks), "COV = F0*F1*F2"), collapse = "\n"), verbose = FALSE))
seconds <- as.numeric(Sys.time() - started, units = "secs")

if (args[1] == "TAM") {
  estimates <- list(a = fit$B[, 2, 1], d = fit$AXsi[, 2])
  if (design == "groups") {
    first <- match(sort(unique(about[, 1])), about[, 1])
    estimates$mean <- as.vector(fit$Y %*% fit$beta)[first]
    estimates$variance <- if (length(fit$variance) == nrow(about)) fit$variance[first] else as.vector(fit$variance)
  } else {
    estimates$beta <- fit$beta[-1]
  }
} else {
  found <- coef(fit, simplify = TRUE)
  slopes <- found$items[, grep("^a", colnames(found$items))]
  estimates <- list(a = rowSums(slopes), d = found$items[, "d"], covariance = found$cov)
  if (design == "bifactor") estimates[c("a", "specific")] <- list(slopes[, 1], rowSums(slopes[, -1]))
}
source("benchmarks/outcome.R")
