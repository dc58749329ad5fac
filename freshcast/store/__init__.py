"""The durable record of a crawl. Nothing here is public API; the stored data itself is kept."""
