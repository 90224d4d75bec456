"""Options, the fit, the fitted model and its file format. No pandas or scikit-learn, which are slow to import."""
