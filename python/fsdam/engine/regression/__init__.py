"""Regression of the joint model's factors on covariates, over subjects and plates.

    z_i = B' x_i + U_subject' r_i + plate effect + e_i,    U normal,    e_i ~ N(0, Sigma)

It is the joint model with this prior for z in place of N(0, I), so links and curves are refitted with B.

mixed       the linear mixed model, given what each row's cells say
objective   the joint model's objective with that prior
variances   its variances, freed of the constraint on their sum
plates      how much plates vary
reporting   the factors' scale and rotation
sandwich    standard errors
method      a regression from beginning to end
posteriors  the rows' factors and the subjects' effects
forecast    unknown cells
"""
