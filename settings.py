"""Scrapy settings for `scrapy crawl news` in this checkout. See docs/settings.md."""

from freshcast.crawler.standalone import *  # noqa: F403

# FRESHCAST_SITES = "examples/sites.txt"
# FRESHCAST_BUDGET = "20000/day"
# USER_AGENT = "Freshcast (+https://example.com/who-runs-this-crawl)"
