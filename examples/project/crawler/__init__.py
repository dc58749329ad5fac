"""A small Scrapy project that uses Freshcast. See docs/addon.md."""
