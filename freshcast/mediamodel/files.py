"""Graphs on disk: a folder of `pages.csv` and `links.csv`, or a MemeTracker file."""

import csv
import gzip
from array import array
from dataclasses import replace
from pathlib import Path

from freshcast.errors import DataError
from freshcast.mediamodel.graph import LinkGraph
from freshcast.mediamodel.memetracker import read_memetracker
from freshcast.tables import AmbiguousError, BadRowError, Table, name_key, page_key, parse_moment
from freshcast.timeunits import isoformat


def read_graph(path: Path | str) -> LinkGraph:
    """Read a graph folder, or a MemeTracker file, plain or gzipped.

    Raises:
        DataError: naming the file, the line and the cause.
    """
    path = Path(path)
    if not path.exists():
        raise DataError(f"There is nothing at {path}. Name a graph folder or a MemeTracker file.")
    return _read_folder(path) if path.is_dir() else read_memetracker(path)


def write_graph(graph: LinkGraph, folder: Path | str) -> None:
    """Write `pages.csv.gz` and `links.csv.gz` into `folder`, which is made if need be."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    hosts = (graph.hosts[host] for host in graph.host.tolist())
    times = map(isoformat, graph.born.tolist())
    tables = {
        "pages": (("page", "host", "time"), zip(range(len(graph.born)), hosts, times, strict=True)),
        "links": (
            ("source", "target"),
            zip(graph.source.tolist(), graph.target.tolist(), strict=True),
        ),
    }
    for name, (header, rows) in tables.items():
        with gzip.open(folder / f"{name}.csv.gz", "wt", 6, encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)


def _read_folder(folder: Path) -> LinkGraph:
    page_table = Table.in_folder(folder, "pages", ("page", "host", "time"))
    link_table = Table.in_folder(folder, "links", ("source", "target"))
    numbers: dict[str, int] = {}
    hosts: dict[str, int] = {}
    host, born = array("q"), array("d")
    zoned: set[bool] = set()
    for page, host_name, time in page_table.rows():
        try:
            if not (page and host_name):
                raise BadRowError("the page or its host is empty.")
            moment, has_zone = parse_moment(time)
            zoned.add(has_zone)
            # Only differences matter, so times may lack a zone as long as they all do.
            if len(zoned) > 1:
                raise AmbiguousError("some times have a zone and some have none. Give all a zone.")
            number = numbers.setdefault(page_key(page), len(born))
            host_number = hosts.setdefault(name_key(host_name), len(hosts))
            if number == len(born):
                host.append(host_number)
                born.append(moment)
            elif (host[number], born[number]) != (host_number, moment):
                raise AmbiguousError(
                    f"page {page[:60]!r} already has another host or time. Keep one."
                )
        except ValueError as error:
            page_table.reject(error)
    if not numbers:
        raise page_table.nothing_usable()

    sources, targets = array("q"), array("q")
    for row in link_table.rows():
        source, target = map(page_key, row)
        if source in numbers and target in numbers:
            sources.append(numbers[source])
            targets.append(numbers[target])
        else:
            unknown = target if source in numbers else source
            link_table.reject(
                BadRowError(f"page {unknown[:60]!r} is not in {page_table.path.name}.")
            )
    graph = LinkGraph.of(list(hosts), host, born, sources, targets)
    return replace(
        graph, pages=list(numbers), problems=(*page_table.problems, *link_table.problems)
    )
