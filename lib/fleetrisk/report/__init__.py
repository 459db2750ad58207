"""HTML and figures from result tables."""

from fleetrisk.report.layout import Tables
from fleetrisk.report.page import FORMAT_VERSION, write_page

__all__ = ["FORMAT_VERSION", "Tables", "write_page"]
