"""The add-on that puts Freshcast's scheduler under a spider."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, Settings

from freshcast.errors import ConfigError

SCHEDULER = "freshcast.crawler.scheduler.Scheduler"
_SPIDER_MODULE = "freshcast.crawler.spider"


def managed_spiders(settings: BaseSettings) -> list[str]:
    return [name.strip() for name in settings.getlist("FRESHCAST_SPIDERS", ["news"])]


class Addon:
    """Adds the `news` spider to a project: `ADDONS = {"freshcast.Addon": 500}`.

    Spiders that FRESHCAST_SPIDERS does not name are left exactly as they were.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._spider = crawler.spidercls

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.add_to_list("SPIDER_MODULES", _SPIDER_MODULE)

    def update_settings(self, settings: Settings) -> None:
        if self._spider.name not in managed_spiders(settings):
            return
        if not any(base.__module__ == _SPIDER_MODULE for base in self._spider.__mro__):
            raise ConfigError(
                f"FRESHCAST_SPIDERS names {self._spider.name!r}, but Freshcast can only schedule "
                "its own news spider. Take that name out, or rename the spider if it is 'news'."
            )
        settings.set("SCHEDULER", SCHEDULER, priority="addon")
        if settings["SCHEDULER"] != SCHEDULER:
            raise ConfigError(
                "The SCHEDULER setting would replace Freshcast's, and with it the budget. "
                "Move it to the custom_settings of the spiders that need it."
            )
