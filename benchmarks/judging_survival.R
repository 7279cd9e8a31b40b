# Rscript judging_survival.R TABLE.csv: R's figures for a table from examples/make_cohort.py.
library(survival)
rows <- read.csv(commandArgs(TRUE)[1])
show <- function(name, ...) cat(name, sprintf("%.8g", c(...)), "\n")
fit <- coxph(Surv(entry, time, event) ~ age + dose + strata(site), rows)
rows$score <- predict(fit)
found <- concordance(Surv(entry, time, event) ~ score + strata(site), rows, weights = weight,
                     reverse = TRUE)
show("weighted Harrell", found$concordance)
show("Harrell, error", concordance(fit)$concordance, sqrt(concordance(fit)$var))
show("cox.zph", cox.zph(fit)$table[, "chisq"])
slope <- coxph(Surv(entry, time, event) ~ score + strata(site), rows, cluster = seq_len(nrow(rows)))
show("slope's error", sqrt(vcov(slope)))
curve <- survfit(Surv(entry, time, event) ~ 1, rows, weights = weight, robust = TRUE,
                 id = seq_len(nrow(rows)))
show("Kaplan-Meier at 12, error", unlist(summary(curve, times = 12)[c("surv", "std.err")]))
plain <- coxph(Surv(time, event) ~ age + dose, rows)
show("Uno up to 12", concordance(plain, timewt = "n/G2", ymax = 12)$concordance)
