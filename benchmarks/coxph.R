# Rscript coxph.R TABLE.csv: R's Cox model of a table from examples/make_cohort.py.
library(survival)
rows <- read.csv(commandArgs(TRUE)[1])
fit <- coxph(Surv(entry, time, event) ~ age + dose + strata(site), rows, weights = weight,
             robust = FALSE, control = coxph.control(eps = 1e-12, toler.chol = 1e-14))
new <- data.frame(age = 60, dose = 1, site = c("north", "south"))
lasting <- summary(survfit(fit, new), times = c(5, 10, 20))$surv
cat(sprintf("%.10g", c(coef(fit), sqrt(diag(vcov(fit))), fit$loglik[2], lasting)), "\n")
