"""CSV output in which a headline cannot become a spreadsheet formula."""

import json
from collections.abc import Mapping
from typing import Any

from scrapy import Field, exporters

_FORMULA_STARTS = ("=", "+", "-", "@")


class CsvItemExporter(exporters.CsvItemExporter):
    def serialize_field(self, field: Mapping[str, Any] | Field, name: str, value: object) -> object:
        if isinstance(value, list):  # a diff
            value = json.dumps(value, ensure_ascii=False)
        cell = super().serialize_field(field, name, value)
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell
