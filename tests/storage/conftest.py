import uuid
from dataclasses import dataclass

import fsspec
import pyarrow.fs
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper

from dimbal.storage import Location
from tests.storage import servers


class ArrowDisk(ArrowFSWrapper):
    """fsspec's HDFS is this wrapper around Arrow's client, which needs Hadoop. Here it wraps the disk."""

    def __init__(self, **options):
        super().__init__(pyarrow.fs.LocalFileSystem(), **options)

    def ls(self, path, detail=False, **options):
        if path.endswith("private"):  # File modes would not stop a test that runs as root.
            raise PermissionError("Permission denied")
        return super().ls(path, detail, **options)


fsspec.register_implementation("arrow", ArrowDisk, clobber=True)


@dataclass
class Place:
    root: Location  # an empty folder on the back end
    behind: Location  # the same folder, as another program would write to it


@pytest.fixture(scope="session")
def sftp():
    with servers.sftp_server() as server:
        yield server


@pytest.fixture(scope="session")
def azure():
    with servers.azurite() as options:
        Location("az://lake", options).fs.mkdir("lake")
        yield options


@pytest.fixture(scope="session")
def gcs():
    with servers.gcs_emulator() as options:
        yield options


@pytest.fixture(scope="session")
def web(tmp_path_factory):
    with servers.serving(servers.website(tmp_path_factory.getbasetemp())) as address:
        yield address


@pytest.fixture
def place(request, tmp_path):
    """The back end is the parameter."""
    kind, fixture, unique = request.param, request.getfixturevalue, uuid.uuid4().hex
    folder = Location(str(tmp_path / "served"))
    match kind:
        case "disk":
            return Place(folder, folder)
        case "arrow":
            return Place(Location(f"arrow://{folder.url}"), folder)
        case "http":
            return Place(Location(f"http://{fixture('web')}/{tmp_path.name}/served"), folder)
        case "sftp":
            url = f"sftp://analyst:{servers.SFTP_PASSWORD}@127.0.0.1:{fixture('sftp')[0]}{folder.url}"
            return Place(Location(url, {"allow_agent": False, "look_for_keys": False}), folder)
        case "memory":
            root = Location(f"memory://{unique}")
        case "s3" | "cached":
            root = Location(*fixture("s3")) / "folder"
        case "azure":
            root = Location(f"az://lake/{unique}", fixture("azure"))
        case "gcs":
            root = Location(f"gs://lake/{unique}", fixture("gcs"))
    behind = Location(
        root.url, root.options if kind == "memory" else root.options | {"listings_expiry_time": 9}
    )
    if kind == "cached":
        options = {"s3": root.options, "simplecache": {"cache_storage": str(tmp_path / "cache")}}
        root = Location(f"simplecache::{root.url}", options)
    return Place(root, behind)
