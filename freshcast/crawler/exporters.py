"""CSV output in which a headline cannot become a spreadsheet formula."""

from collections.abc import Mapping
from typing import Any

from scrapy import Field, exporters

from freshcast.tables import safe_cell


class CsvItemExporter(exporters.CsvItemExporter):
    def serialize_field(self, field: Mapping[str, Any] | Field, name: str, value: object) -> object:
        # Twice: Scrapy would join a diff's list with commas, and a serializer may make a formula.
        return safe_cell(super().serialize_field(field, name, safe_cell(value)))
