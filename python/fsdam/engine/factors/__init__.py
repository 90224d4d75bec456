"""The joint model. With z a row's factors, standard normal, each marker j is

    link_j(y_j) = g_j(direction_j . z) + noise_j

where the link and the curve g are increasing splines.

splines, markers    the parameters
posterior           a row's factors given its cells
objective, ascent   what the fit maximises, and how; `start` says from where
method              a fit from beginning to end, with its `rotation`, its number of factors, and `dependence`
scoring             the fitted model at work on rows
"""
