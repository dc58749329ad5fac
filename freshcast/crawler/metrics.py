"""The crawl's statistics, served to Prometheus."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from freshcast.crawler.progress import GAUGES


class _Statistics(Collector):
    def __init__(self, values: Callable[[], Mapping[str, int]]) -> None:
        self._values = values

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "freshcast_requests", "Requests charged to the budget.", labels=["purpose"]
        )
        for name, value in self._values().items():
            if name.startswith("requests/"):
                requests.add_metric([name.removeprefix("requests/")], value)
            elif name != "requests":
                kind = GaugeMetricFamily if name in GAUGES else CounterMetricFamily
                yield kind(f"freshcast_{name}", f"Freshcast's statistic {name}.", value)
        yield requests


@contextmanager
def serving(address: tuple[str, int], values: Callable[[], Mapping[str, int]]) -> Iterator[None]:
    """Raises OSError if it cannot listen there."""
    registry = CollectorRegistry()
    registry.register(_Statistics(values))
    ProcessCollector(registry=registry)
    server, _ = start_http_server(address[1], address[0], registry)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
