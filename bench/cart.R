# Grows and cross-validates a tree on the table that cart.py wrote. Prints the median seconds, then each row's chance.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE)
table$y <- factor(table$y)
control <- rpart.control(
  cp = 0.001, minsplit = 60, minbucket = 20, maxsurrogate = 0, usesurrogate = 0, maxcompete = 0,
  xval = (seq_len(nrow(table)) - 1) %% 10 + 1
)
seconds <- numeric()
for (round in seq_len(as.integer(arguments[2]))) {
  seconds[round] <- sum(system.time(fit <- rpart(y ~ ., table, method = "class", control = control))[c("user.self", "sys.self")])
}
best <- prune(fit, fit$cptable[which.min(fit$cptable[, "xerror"]), "CP"])
cat(sprintf("%.15g", c(median(seconds), predict(best)[, 2])))
