# Rscript bam.R FOLDER FAMILY: fits FOLDER/train.csv and scores FOLDER/test.csv, both from gam.py.
# It prints the CPU seconds of the fit alone, and then the predictions.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
train <- read.csv(file.path(arguments[1], "train.csv"))
test <- read.csv(file.path(arguments[1], "test.csv"))

columns <- setdiff(names(train), c("y", "exposure"))
terms <- ifelse(startsWith(columns, "smooth"), paste0("s(", columns, ")"), columns)
if (arguments[2] == "poisson") terms <- c(terms, "offset(log(exposure))")
formula <- reformulate(terms, "y")

seconds <- c()
repeat {
  timing <- system.time(model <- bam(formula, arguments[2], train, discrete = TRUE))
  seconds <- c(seconds, timing[["user.self"]] + timing[["sys.self"]])
  if (length(seconds) == 3 || seconds[1] > 5) break
}
writeLines(format(c(median(seconds), predict(model, test, type = "response")), digits = 17))
