"""Learners of rule lists and rule sets.

Covering takes its beam and its test from Clark and Niblett's CN2, and its gain from Quinlan's FOIL.
CN2 lets each rule name any class; we take the classes in turn, from the rarest.

RIPPER is Cohen's (1995), as Weka's JRip has it. Unlike JRip, it tests for gaps and special values,
deletes a rule by the rows that it alone covers, and can stop a class at a number of rules.

Bayesian lists follow Letham, Rudin, McCormick and Madigan (2015). We also cut numbers, cap the
length and the pool, and have a move that replaces a rule. The cuts and a capped pool have seen the
target, which the posterior does not allow for.
"""
