"""What users type: settings and site lists, read into checked values."""

DEFAULT_DATABASE = "freshcast.db"
DEFAULT_REFIT_HOUR = 3
DAILY_BUDGET_PER_SITE = 1000
