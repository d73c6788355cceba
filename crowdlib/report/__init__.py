"""From an export to a page and tables that a labelling lead can act on."""

from crowdlib.report.writing import Report, write_report

__all__ = ["Report", "write_report"]
