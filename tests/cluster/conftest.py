from tests.report.conftest import browser, page  # noqa: F401
