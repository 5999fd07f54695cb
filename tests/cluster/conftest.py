from tests.cli.conftest import dimbal as dimbal_command  # noqa: F401
from tests.cli.conftest import disk  # noqa: F401
from tests.report.conftest import browser, page  # noqa: F401
