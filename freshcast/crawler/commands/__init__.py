"""Scrapy commands that replace the stock ones where Freshcast is the whole project."""
