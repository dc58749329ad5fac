"""What to request next, and when. Pure decisions: no clock, no I/O and no Scrapy.

Nothing here is public API yet.
"""
