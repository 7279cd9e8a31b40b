# Rscript mass.R TABLE.csv: MASS's models of a table from examples/make_grades.py.
library(MASS)
rows <- read.csv(commandArgs(TRUE)[1])
rows$pain <- ordered(rows$pain, c("none", "mild", "moderate", "severe"))
shown <- function(name, values) cat(name, sprintf("%.10g", values), "\n")
# Centred, so that the cuts are those of the average row. The hessian is found by differences.
fit <- polr(pain ~ I(age - mean(age)) + I(dose - mean(dose)), rows, Hess = TRUE,
            control = list(reltol = 1e-16, maxit = 1000, ndeps = rep(1e-5, 5)))
shown("polr", c(coef(fit), fit$zeta))
shown("errors", sqrt(diag(vcov(fit))))
fit <- glm.nb(visits ~ age + dose + offset(log(years)), rows,
              control = glm.control(epsilon = 1e-13, maxit = 100))
shown("glm.nb", c(coef(fit)[-1], fit$theta))
shown("errors", c(sqrt(diag(vcov(fit)))[-1], fit$SE.theta))
