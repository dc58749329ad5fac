"""Tables and plots. Names from data are always shown as plain text. Not public API."""
