# Rscript cox_gam.R TABLE.csv FORMULA: the CPU seconds of mgcv's Cox model with smooths.
suppressMessages(library(mgcv))
given <- commandArgs(TRUE)
rows <- read.csv(given[1])
cat(sum(system.time(gam(as.formula(given[2]), cox.ph, rows, weights = event))[1:2]), "\n")
