import csv
import io
import json

from freshcast.timeunits import DAY, HOUR
from tests.support.seeding import HOSTILE, NOW


def test_filters_combine_and_a_cursor_resumes_with_nothing_missed(any_db):
    db = any_db
    db.watch("a.test", "b.test", "c.test")
    db.story("a.test", "1", "a1", "a2", at=NOW - 3 * DAY)
    db.story("b.test", "1", "b1", at=NOW - DAY)
    db.story("c.test", "1", "c1", at=NOW - HOUR)

    def texts(*args):
        return " ".join(line["text"] for line in db.exported(*args))

    assert texts("--site", "A.test", "--site", "https://www.c.test/") == "a1 a2 c1"
    assert texts("--since", "2d") == texts("--since", "2026-01-06") == "b1 c1"
    edge = "2026-01-04T10:02:00+01:00"
    assert (texts("--until", edge), texts("--since", edge, "--site", "a.test")) == ("a1", "a2")
    cursors = [line["cursor"] for line in db.exported()]
    assert texts("--after", cursors[1]) == texts("--cursor", cursors[1]) == "b1 c1"
    assert texts("--after", cursors[-1]) == ""
    db.story("a.test", "2", "late", at=NOW - 9 * DAY)
    assert texts("--after", cursors[-1]) == "late"


def test_csv_has_the_same_fields_and_no_cell_is_a_formula(db):
    header = db.run("export", "versions", "--format", "csv").stdout.strip()
    db.watch("a.test")
    db.story("a.test", "1", 'One, "two"\nthree é', "-5 degrees", title=HOSTILE)
    output = db.run("export", "versions", "--format", "csv").stdout
    first, second = csv.DictReader(io.StringIO(output))
    lines = db.exported()
    assert header.split(",") == list(first) == list(lines[0])
    assert (first["title"], first["text"]) == (f"'{HOSTILE}", 'One, "two"\nthree é')
    assert second["text"] == "'-5 degrees"
    assert json.loads(second["diff"]) == lines[1]["diff"]


def test_bad_filters_are_explained_and_a_damaged_row_is_skipped(db, caplog):
    db.watch("alpha.test")
    db.story("alpha.test", "1", "One.", "Two.")
    for message, args in {
        "Did you mean 'alpha.test'?": ("--site", "alpah.test"),
        "--since 'last week' is not a time": ("--since", "last week"),
        "--until '01/02/2026' is not a time": ("--until", "01/02/2026"),
        "nothing would match": ("--since", "1d", "--until", "2d"),
    }.items():
        assert message in db.error("export", "versions", *args)
    db.sql("UPDATE versions SET text_zlib = x'00' WHERE number = 1")
    assert [line["text"] for line in db.exported()] == ["Two."]
    assert "Version 1 of https://alpha.test/1 is damaged" in caplog.text
