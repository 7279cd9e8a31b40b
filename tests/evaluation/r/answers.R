# Writes synthetic_rows.csv, and what R makes of it to answers.csv. Run it in this folder.
# The recorded answers are from pROC 1.18 and sandwich 3.0.
library(pROC)
library(sandwich)
set.seed(1)
site <- rep(1:80, each = 5)
x <- round(rnorm(400) + rnorm(80)[site], 1)  # rounded, so that there are ties
shared <- rnorm(80, sd = 0.7)[site]
event <- rbinom(400, 1, plogis(-1 + 0.7 * x + shared))
count <- rpois(400, exp(0.3 * x + shared / 2))
write.csv(data.frame(site, x, event, count), "synthetic_rows.csv", row.names = FALSE)

line <- function(target, grouped, metric, value, error, ends = c(NA, NA)) {
  data.frame(target, grouped, metric, value, error, lower = ends[1], upper = ends[2])
}
calibration <- function(target, y, family, score) {
  fits <- list(slope = glm(y ~ score, family), intercept = glm(y ~ offset(score), family))
  do.call(rbind, Map(function(name, grouped) {
    fit <- fits[[name]]
    fit <- update(fit, start = coef(fit), control = list(epsilon = 1e-14))
    errors <- sqrt(diag(vcovCL(fit, if (grouped) site else 1:400, type = "HC0")))
    line(target, grouped, paste("calibration", name), tail(coef(fit), 1), tail(errors, 1))
  }, rep(names(fits), 2), rep(c(FALSE, TRUE), each = 2)))
}
curve <- roc(event, x, direction = "<", quiet = TRUE)
write.csv(rbind(
  line("event", FALSE, "AUC", as.numeric(auc(curve)), sqrt(var(curve)), ci.auc(curve)[c(1, 3)]),
  calibration("event", event, binomial, x - 0.5),
  calibration("count", count, poisson, x - 0.5),
  calibration("quantity", count, gaussian, x - 0.5)
), "answers.csv", row.names = FALSE)

# DeLong's paired test against a coarser score, whose Z stands in test_against.py.
old <- roc(event, round(x + site %% 5 / 2), direction = "<", quiet = TRUE)
print(roc.test(curve, old, paired = TRUE), digits = 10)
