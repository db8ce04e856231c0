# Writes the files in this folder: SIMULATED responses, the tables of parameters that R's mirt
# (1.46.1) and TAM (4.3-25) fit to them, and those packages' own scores for the first persons.
# Run it from this folder: Rscript make.R
suppressMessages({library(mirt); library(TAM)})
set.seed(1)
theta <- matrix(rnorm(2000))
related <- 0.7 * theta + 0.7 * rnorm(2000)
slopes <- function() matrix(runif(4, 1.2, 2))
right <- simdata(slopes(), rnorm(4, 0, 0.7), itemtype = "dich", guess = 0.15, Theta = theta)
steps <- rbind(c(1.5, 0, -1), c(1, 0, -1.5), c(2, 0.5, -1), c(1, -1, NA))
rated <- simdata(slopes(), steps, itemtype = "graded", Theta = related)
all <- cbind(right, rated)
colnames(all) <- c(paste0("B", 1:4), paste0("P", 1:4))
all[cbind(1:8, 1:8)] <- NA
shown <- 1:12
write.csv(all[shown, ], "responses.csv", row.names = FALSE, na = "")

scores <- list()
from_mirt <- function(name, types, items = 1:8, model = 1, irt = TRUE, ...) {
  mod <- mirt(all[, items], model, types, verbose = FALSE, technical = list(warn = FALSE), ...)
  found <- coef(mod, simplify = TRUE)
  write.csv(found$items, paste0("mirt-", name, ".csv"))
  if (irt) {
    write.csv2(coef(mod, simplify = TRUE, IRTpars = TRUE)$items, paste0("mirt-", name, "-irt.csv"))
  }
  if (any(found$cov != 1)) write.csv(found, paste0("mirt-", name, "-whole.csv"))
  eap <- fscores(mod, quadpts = 101, theta_lim = c(-9, 9))[shown, , drop = FALSE]
  for (k in seq_len(ncol(eap))) scores[[paste0("mirt-", name, if (k > 1) k)]] <<- eap[, k]
}
from_mirt("mixed", c("2PL", "2PL", "3PL", "4PL", "graded", "gpcm", "nominal", "graded"))
from_mirt("rasch", "Rasch", irt = FALSE)
from_mirt("rsm", "rsm", items = 5:7, irt = FALSE)
from_mirt("two", rep(c("2PL", "graded", "gpcm"), c(4, 2, 2)), irt = FALSE,
          model = mirt.model("F = 1-5\nG = 5-8\nCOV = F*G"))

control <- list(nodes = seq(-9, 9, length = 101), conv = 1e-8, convD = 1e-8, progress = FALSE)
from_tam <- function(name, mod, tables = "item") {
  for (table in tables) write.csv(mod[[table]], paste0("tam-", name, "-", table, ".csv"))
  scores[[paste0("tam-", name)]] <<- mod$person$EAP[shown]
  variances[[name]] <<- c(mod$variance)
}
variances <- list()
every <- c("item", "item_irt", "xsi")
from_tam("pcm", tam.mml(all, control = control), every)
from_tam("pcm2", tam.mml(all, irtmodel = "PCM2", control = control), "xsi")
from_tam("rsm", tam.mml(all[, 5:7], irtmodel = "RSM", control = control), every)
from_tam("gpcm", tam.mml.2pl(all, irtmodel = "GPCM", control = control), every[1:2])
from_tam("nominal", tam.mml.2pl(all, irtmodel = "2PL", control = control))
from_tam("3pl", tam.mml.3pl(all[, 1:4], guess = rep(0.15, 4), est.variance = FALSE,
                            control = control))
write.csv(data.frame(scores, check.names = FALSE), "scores.csv", row.names = FALSE)
write.csv(data.frame(variances, check.names = FALSE), "tam-variances.csv", row.names = FALSE)
