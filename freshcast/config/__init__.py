"""What users type: settings and site lists, read into checked values."""
