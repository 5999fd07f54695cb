import subprocess
import sys

import dimbal


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, dimbal.cli; print(*{'numpy', 'pandas', 'dask', 'sklearn', 'pydantic'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_every_public_name_is_there():
    assert [getattr(dimbal, name).__name__ for name in dimbal.__all__] == dimbal.__all__
