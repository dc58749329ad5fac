"""Traces and graphs, as people save them."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from freshcast.errors import DataError
from freshcast.evaluation.trace import read_trace
from freshcast.mediamodel import HostSpec, generate, read_graph, write_graph
from freshcast.tables import AmbiguousError, BadRowError, parse_moment

SOURCES = (
    "source,timezone,start,end\nzeitung,Europe/Berlin,2026-01-05T00:00:00Z,2026-01-05T03:00:00Z\n"
)
EVENTS = """time,source,page,event
2026-01-05T00:10:00Z,zeitung,1,publish
2026-01-05T02:10:00Z,zeitung,1,update
2026-01-05T02:20:00Z,zeitung,é,publish
2026-01-05T02:30:00Z,zeitung,1,unlist
"""
MEMETRACKER = """P\thttp://www.a.test/1
T\t2008-08-01 00:00:01
Q\tP is for phrase

P\thttp://b.test/2
T\t2008-08-01 01:00:01
L\thttp://www.a.test/1
L\thttp://www.a.test/1
L\thttp://elsewhere.test/

P\thttp://b.test/3
T\tyesterday

P\thttp://www.a.test/1
T\t2008-08-02 00:00:00

P\thttp://a.test/4
T\t2008-08-01 02:00:01
L\thttp://b.test/2
L\thttp://www.a.te"""


def lines(edit):
    return lambda text: "".join(f"{edit(line)}\n" for line in text.splitlines())


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "header case": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "extra columns": lines(lambda line: f'"a, note",{line},,'),
    "quotes and spaces": lines(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "title and blank rows": lambda text: "My data,,,\n\n" + text.replace("\n", "\n,,,\n\n"),
    "unsorted": lambda text: "\n".join([text.split("\n")[0], *text.split("\n")[:0:-1]]),
    "offsets": lambda text: text.replace("T02:10:00Z", " 03:10:00+01:00"),
    "epoch": lambda text: text.replace("2026-01-05T00:10:00Z", "1767571800"),
    "epoch ms": lambda text: text.replace("2026-01-05T00:10:00Z", "1767571800000"),
    "whole numbers as decimals": lambda text: text.replace(",1,", ",1.0,"),
    "case in values": lambda text: text.replace("zeitung,1,update", "Zeitung,1,UPDATE"),
    "comments": lambda text: text + "# the end\n",
    "gzip": lambda text: gzip.compress(text.encode()),
}


def folder_of(path, **files):
    path.mkdir(exist_ok=True)
    for name, data in files.items():
        (path / f"{name}.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return path


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, way):
    save = SAVED_AS[way]
    trace = read_trace(folder_of(tmp_path / "saved", sources=save(SOURCES), events=save(EVENTS)))
    assert trace == read_trace(folder_of(tmp_path / "plain", sources=SOURCES, events=EVENTS))
    assert trace.sources[0].changes().counts.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("2026-01-05 02:10:00", "no time zone"),
        ("05/01/2026 02:10", "no sure day, month or zone"),
        ("1.76757E+09", "rounded by a spreadsheet"),
        ("20260105", "could be a date"),
    ],
)
def test_an_ambiguous_time_stops_with_the_file_line_and_cause(tmp_path, time, cause):
    events = "A title\n" + EVENTS.replace("2026-01-05T02:10:00Z", time)
    with pytest.raises(DataError, match=rf"events\.csv, line 4: .*{cause}"):
        read_trace(folder_of(tmp_path, sources=SOURCES, events=events))


def test_bad_rows_are_named_and_the_rest_load(tmp_path):
    events = EVENTS + "soon,zeitung,3,publish\n0,other,3,publish\n0,zeitung,3,delete\n0,zeitung\n"
    sources = SOURCES + "lost,Mars/Olympus,0,1\n"
    trace = read_trace(folder_of(tmp_path, sources=sources, events=events))
    assert len(trace.sources[0].events) == 4
    places = [
        problem.split("/")[-1] if "Mars" not in problem else "zone" for problem in trace.problems
    ]
    assert [place.split(":")[0] for place in places] == [
        "zone",
        *(f"events.csv, line {n}" for n in (6, 7, 8, 9)),
    ]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("", "no header names the columns time, source, page, event"),
        ("time,source,page,event,Time\n", "two columns are named 'time'"),
        ("time,source,page,event\nnever,zeitung,1,publish\n", "no usable rows.*line 2"),
        # Named, since gzip stamps the time and each worker must collect the same ids.
        pytest.param(gzip.compress(EVENTS.encode())[:-20], "cut short", id="half a gzip"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, events, message):
    with pytest.raises(DataError, match=message):
        read_trace(folder_of(tmp_path, sources=SOURCES, events=events))


@given(st.text("0123456789-+:.,/TZe ", max_size=26))
def test_any_text_is_a_moment_or_a_plain_refusal(text):
    try:
        moment, _ = parse_moment(text)
    except (AmbiguousError, BadRowError):
        return
    assert abs(moment) < 1e12


def test_a_written_graph_reads_back(tmp_path):
    hosts = [HostSpec(name=name, pages_per_day=20, tau_s=86400, links_per_page=2) for name in "a,"]
    graph = generate(hosts, duration_s=10 * 86400).graph
    write_graph(graph, tmp_path)
    back = read_graph(tmp_path)
    assert [back.hosts[host] for host in back.host] == [graph.hosts[host] for host in graph.host]
    np.testing.assert_allclose(back.ages_s, graph.ages_s, atol=1e-5)


def test_a_graphs_times_may_all_lack_a_zone_but_not_only_some(tmp_path):
    pages = "Page;Host;Time\nx;a;2026-01-05\ny;a;2026-01-06 12:00\n"
    graph = read_graph(folder_of(tmp_path, pages=pages, links="source\ttarget\ny\tx\ny\tz\n"))
    assert graph.ages_s.tolist() == [36 * 3600]
    assert "links.csv, line 3: page 'z' is not in pages.csv" in graph.problems[0]
    for row, cause in (
        ("z;a;2026-01-07T00:00Z", "some have none"),
        ("x;b;2026-01-05", "another host"),
    ):
        with pytest.raises(DataError, match=f"pages.csv, line 4: .*{cause}"):
            read_graph(folder_of(tmp_path, pages=pages + row))


@pytest.mark.parametrize(
    "save", [str.encode, SAVED_AS["gzip"], lambda t: t.replace("\n", "\r\n").encode()]
)
def test_memetracker_records(tmp_path, save):
    (tmp_path / "quotes").write_bytes(save(MEMETRACKER))
    graph = read_graph(tmp_path / "quotes")
    assert (graph.hosts, len(graph.born)) == (("a.test", "b.test"), 3)
    assert graph.ages_s.tolist() == [3600, 3600]
    assert (graph.dropped["repeated"], graph.dropped["to a page with no record"]) == (1, 2)
    assert "line 11: 'yesterday' is not a time" in graph.problems[0]


def test_a_memetracker_download_that_was_cut_short_gives_what_it_has(tmp_path):
    records = (f"P\thttp://a.test/{n}\nT\t{n}\nL\thttp://a.test/{n - 1}\n\n" for n in range(20_000))
    (tmp_path / "quotes.gz").write_bytes(gzip.compress("".join(records).encode())[:-5000])
    graph = read_graph(tmp_path / "quotes.gz")
    assert 15_000 < len(graph.source) < 20_000
    assert any("cut short" in problem for problem in graph.problems)


def test_a_faulty_optional_cell_is_reported_and_its_row_is_kept(tmp_path):
    (tmp_path / "sources.csv").write_text(
        "source;timezone;start;end;URL;Weight\na;UTC;0;9000;a.test;2,5\nb;UTC;0;9000\n"
    )
    (tmp_path / "events.csv").write_text(
        "time;source;page;event;position;quality\n1;a;x;publish;3.0;0,5\n2;a;y;publish;top;1,234\n"
    )
    trace = read_trace(tmp_path)
    assert [(source.url, source.weight) for source in trace.sources] == [("a.test", 2.5), (None, 1)]
    assert [(page.position, page.quality) for page in trace.sources[0].pages] == [(3, 0.5), (0, 1)]
    assert [problem.split("line ")[1][:22] for problem in trace.problems] == [
        "3: the position 'top' ",
        "3: the quality '1,234'",
    ]
