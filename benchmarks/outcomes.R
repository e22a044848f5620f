# ranger on given splits: `outcomes.R FOLDER ROWS TREES KIND`. outcomes.py writes and reads the files.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(ranger))
read <- function(name) {
  path <- file.path(arguments[1], name)
  matrix(readBin(path, "double", file.size(path) / 8), ncol = as.integer(arguments[2]))
}
x <- t(read("x"))
colnames(x) <- paste0("x", seq_len(ncol(x)))
outcome <- read("outcome")
responses <- read("responses")  # a row for each split; missing where it tests
survival <- arguments[4] == "survival"

predictions <- scores <- c()
for (split in seq_len(nrow(responses))) {
  train <- !is.na(responses[split, ])
  y <- if (survival) survival::Surv(outcome[1, train], outcome[2, train]) else responses[split, train]
  forest <- ranger(x = x[train, ], y = y, num.trees = as.integer(arguments[3]), seed = split,
                   importance = if (survival) "none" else "permutation", num.threads = 1,
                   oob.error = !survival, verbose = FALSE)
  found <- predict(forest, x[!train, , drop = FALSE], num.threads = 1)
  predictions <- c(predictions, if (survival) rowSums(found$chf) else found$predictions)
  scores <- c(scores, forest$variable.importance)
}
writeBin(as.double(c(predictions, scores)), file.path(arguments[1], "results"))
