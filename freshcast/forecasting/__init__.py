"""From hourly counts to expected rates of change.

Only `model` and `arma` import statsmodels; the crawl uses the plain numbers that they produce.
Nothing here is public API yet.
"""
