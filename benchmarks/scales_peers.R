# Called by scales_peers.py with a folder that holds the items. Writes each peer's results and CPU seconds there.
folder <- commandArgs(TRUE)[1]
input <- function(name) read.csv(file.path(folder, paste0(name, ".csv")))
output <- function(name, run) {
  seconds <- system.time(table <- run())[["user.self"]]
  write.csv(cbind(as.data.frame(table), seconds), file.path(folder, paste0(name, ".out.csv")), row.names = FALSE)
}
has <- function(package) suppressMessages(require(package, character.only = TRUE, quietly = TRUE))
forms <- lapply(c(x = "x", y = "y", long = "long"), function(name) as.matrix(input(name)))
normal <- function(nodes, mean = 0, sd = 1) list(nodes, dnorm(nodes, mean, sd) / sum(dnorm(nodes, mean, sd)))

if (has("plink")) {
  pair <- function(old, new, common) {
    models <- list(as.poly.mod(nrow(old)), as.poly.mod(nrow(new)))
    as.irt.pars(list(old, new), cbind(common, common), list(rep(2, nrow(old)), rep(2, nrow(new))), models)
  }
  weights <- function(...) do.call(as.weight, setNames(normal(...), c("theta", "weight")))
  constants <- function(pars) t(sapply(plink(pars, weights.t = weights(seq(-4, 4, 0.2)), D = 1)@constants, c))
  act <- pair(forms$y, forms$x, seq(3, 36, 3))
  output("link", function() constants(act))
  output("link_long", function() constants(pair(forms$long, as.matrix(input("later")), 1:nrow(forms$long))))
  linked <- plink(act, weights.t = weights(seq(-4, 4, 0.2)), D = 1, rescale = "SL", rescale.com = TRUE)
  cohort <- linked$link@constants$SL
  population <- weights(cohort[2] + cohort[1] * seq(-8, 8, 0.1), cohort[2], cohort[1])
  output("equate", function() {
    found <- equate(linked, base.grp = 2, weights1 = population, weights2 = population, D = 1, ts.low = TRUE)
    cbind(true_score = found$tse[, 3], observed_score = found$ose$scores[, 4])[-1, ]  # plink equates 0 to 0 by rule
  })
}
if (has("cacIRT")) for (name in c("x", "long")) output(paste0("classification_", name), function() {
  items <- forms[[name]]
  cut <- sum(items[, 3] + (1 - items[, 3]) * plogis(items[, 1] * (0 - items[, 2])))
  reach <- if (name == "long") 3.5 else 6  # further out, its products of odds overflow
  items[, 1] <- items[, 1] / 1.7  # its recursion ignores any other constant
  class.Lee(cut, items, quadrature = normal(seq(-reach, reach - 0.01, 0.01) + 0.005))$Marginal
})
if (has("mirt")) for (name in c("x", "long")) {
  items <- forms[[name]]
  data <- matrix(0:1, 2, nrow(items), dimnames = list(NULL, paste0("I", 1:nrow(items))))
  values <- mirt(data, 1, "3PL", pars = "values")
  values$value[values$name == "a1"] <- items[, 1]
  values$value[values$name == "d"] <- -items[, 1] * items[, 2]
  values$value[values$name == "g"] <- items[, 3]
  values$est <- FALSE
  model <- mirt(data, 1, "3PL", pars = values, TOL = NaN, verbose = FALSE)
  output(paste0("table_", name), function() {
    fscores(model, "EAPsum", full.scores = FALSE, quadpts = 161, theta_lim = c(-8, 8), verbose = FALSE)[, 2:3]
  })
}
