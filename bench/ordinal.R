# Fits the table that ordinal.py wrote. Prints the seconds and log-likelihood, then estimates, then standard errors.
suppressMessages(library(ordinal))
arguments <- commandArgs(trailingOnly = TRUE)
columns <- as.integer(arguments[2])
values <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), ncol = columns + 2, byrow = TRUE)
table <- setNames(as.data.frame(values), c(paste0("x", seq_len(columns)), "y", "group"))
table$y <- ordered(table$y)
table$group <- factor(table$group)
terms <- paste0("x", seq_len(columns))

fit_once <- function() {
  fit <- if (nlevels(table$group) > 1) {
    # With many groups, useMatrix is many times faster than the default.
    clmm(reformulate(c(terms, "(1 | group)"), "y"), data = table, nAGQ = 1, control = clmm.control(useMatrix = TRUE))
  } else {
    clm(reformulate(terms, "y"), data = table)
  }
  list(loglik = as.numeric(logLik(fit)), table = coef(summary(fit)))
}
seconds <- numeric()
for (round in seq_len(as.integer(arguments[3]))) seconds[round] <- system.time(fit <- fit_once())[["elapsed"]]
cat(sprintf("%.15g", c(median(seconds), fit$loglik, fit$table[, 1], fit$table[, 2])))
