"""robots.txt as RFC 9309 has it. Scrapy's own check races, never refreshes and fails open."""

from collections.abc import Iterable

from protego import Protego

from freshcast.records import RobotsFile
from freshcast.timeunits import DAY
from freshcast.urls import host_of, origin_of

LIFETIME_S = DAY
_LONGEST_FILE = 512 * 1024  # the RFC asks for at least 500 KiB


def robots_text(body: bytes) -> str:
    if len(body) > _LONGEST_FILE:
        # Half a rule can allow or forbid more than the whole one.
        body = body[:_LONGEST_FILE].rpartition(b"\n")[0]
    return body.decode("utf-8-sig", "replace").replace("\0", "")


class Robots:
    """The rules of every origin whose robots.txt has been read. Stored ones are parsed on use."""

    def __init__(
        self, user_agent: str, files: Iterable[RobotsFile], *, are_obeyed: bool = True
    ) -> None:
        self.are_obeyed = are_obeyed
        self._user_agent = user_agent
        self._unparsed = {file.origin: file for file in files}
        self._rules: dict[str, tuple[float, Protego]] = {}
        self._delays_s: dict[str, dict[str, float]] = {}
        """By host, then by origin."""

    def learn(self, file: RobotsFile, rules: Protego) -> None:
        self._rules[file.origin] = (file.fetched_at + LIFETIME_S, rules)
        delays_s = self._delays_s.setdefault(host_of(file.origin), {})
        delays_s[file.origin] = rules.crawl_delay(self._user_agent) or 0.0

    def expires_at(self, url: str) -> float:
        """Until when the rules for `url` hold; in the past if there are none."""
        origin = origin_of(url)
        if file := self._unparsed.pop(origin, None):
            self.learn(file, Protego.parse(file.text))
        return self._rules[origin][0] if origin in self._rules else 0.0

    def crawl_delay_s(self, host: str) -> float:
        return max(self._delays_s[host].values())

    def sitemaps(self, url: str) -> list[str]:
        """Those that the robots.txt for `url` names."""
        return list(self._rules[origin_of(url)][1].sitemaps)

    def allows(self, url: str) -> bool:
        return self._rules[origin_of(url)][1].can_fetch(url, self._user_agent)
