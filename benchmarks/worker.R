# Time R's mirt, TAM or psychotools on one dataset. Arguments: package, model, repeats, folder.
args <- commandArgs(trailingOnly = TRUE)
package <- args[1]
model <- args[2]
folder <- args[4]
responses <- as.matrix(read.csv(file.path(folder, "responses.csv"), header = FALSE, na.strings = "-1"))

fit_mirt <- function() {
  type <- c(rasch = "Rasch", "2pl" = "2PL", "3pl" = "3PL", grm = "graded", gpcm = "gpcm", nominal = "nominal")
  mirt::mirt(responses, 1, itemtype = type[[model]], verbose = FALSE)
}
estimates_mirt <- function(fit) {
  found <- mirt::coef(fit, simplify = TRUE)
  items <- found$items
  columns <- function(pattern) items[, grep(pattern, colnames(items)), drop = FALSE]
  a <- items[, "a1"] * sqrt(found$cov[1, 1])
  d <- columns("^d[0-9]*$")
  switch(model,
    nominal = list(a = a * columns("^ak"), d = d),
    gpcm = list(a = a, d = d[, -1] - d[, -ncol(d)]),
    "3pl" = list(a = a, d = d, logit_c = qlogis(pmax(items[, "g"], 1e-9))),
    list(a = a, d = d))
}

fit_tam <- function() {
  if (model == "rasch") return(TAM::tam.mml(responses, verbose = FALSE))
  TAM::tam.mml.2pl(responses, irtmodel = toupper(model), verbose = FALSE)
}
estimates_tam <- function(fit) {
  d <- fit$AXsi
  list(a = fit$B[, 2, 1] * sqrt(fit$variance[1, 1]), d = d[, -1] - d[, -ncol(d)])
}

seconds <- c()
for (call in 0:as.integer(args[3])) {
  started <- Sys.time()
  fit <- switch(package, mirt = fit_mirt(), TAM = fit_tam(), psychotools::raschmodel(responses))
  seconds <- c(seconds, as.numeric(Sys.time() - started, units = "secs"))
}
estimates <- switch(package, mirt = estimates_mirt(fit), TAM = estimates_tam(fit), list(d = -coef(fit)))

source("benchmarks/outcome.R")
