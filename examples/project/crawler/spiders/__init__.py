"""Ordinary spiders: none of them knows of Freshcast."""
