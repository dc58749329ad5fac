"""Offline work on traces: recorded histories of what sites published. Not public API."""
