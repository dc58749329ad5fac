"""What users type: settings and site lists, read into checked values."""

DEFAULT_DATABASE = "freshcast.db"
