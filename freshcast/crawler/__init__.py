"""Everything that touches Scrapy: the news spider, the add-on, and the crawl that they run."""
