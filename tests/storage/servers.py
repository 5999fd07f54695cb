"""Real servers on loopback, each with made-up credentials."""

import base64
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import flask
import pytest
from werkzeug.serving import make_server

SFTP_PASSWORD = os.urandom(12).hex()


def program(name, *folders):
    search = os.pathsep.join([os.path.dirname(sys.executable), *folders, os.environ["PATH"]])
    return shutil.which(name, path=search) or pytest.skip(f"{name} is not installed: see .ci/run")


@contextmanager
def serving(application):
    """The address of a WSGI application."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield f"127.0.0.1:{server.server_port}"
    server.shutdown()


def website(folder):
    """Serves a folder's files, with ranges and ETags."""
    site = flask.Flask(__name__)

    @site.get("/<path:name>")
    def send(name):
        return flask.send_from_directory(folder, name, mimetype="application/octet-stream")

    return site


@contextmanager
def sftp_server():
    """The port and the connections of OpenSSH's SFTP server. paramiko's SSH spares it an account."""
    paramiko = pytest.importorskip("paramiko")
    command = program("sftp-server", "/usr/lib/openssh", "/usr/libexec/openssh", "/usr/libexec")
    key, connections = paramiko.ECDSAKey.generate(), []

    class Login(paramiko.ServerInterface):
        def check_auth_password(self, username, password):
            return paramiko.AUTH_SUCCESSFUL if password == SFTP_PASSWORD else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

    class Relay(paramiko.SubsystemHandler):
        def start_subsystem(self, name, transport, channel):
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(command, stdin=theirs, stdout=theirs)
            threading.Thread(target=_copy, args=[ours, channel], daemon=True).start()
            _copy(channel, ours)
            ours.shutdown(socket.SHUT_WR)
            process.wait()

    def accept():
        with suppress(OSError):
            while True:
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connections.append(transport := paramiko.Transport(connection))
                transport.add_server_key(key)
                transport.set_subsystem_handler("sftp", Relay)
                transport.start_server(threading.Event(), Login())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], connections
        listener.shutdown(socket.SHUT_RDWR)
    for transport in connections:
        transport.close()


def _copy(source, target):
    with suppress(OSError, EOFError):
        while data := source.recv(2**16):
            target.sendall(data)


@contextmanager
def azurite():
    """The storage options for Microsoft's emulator of Azure Blob Storage."""
    pytest.importorskip("adlfs")
    key = base64.b64encode(os.urandom(32)).decode()
    command = [program("azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", "0", "--silent"]
    command += ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"dimbal:{key}"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = next(
                found[1] for line in server.stdout if (found := re.search(r"listens on (\S+)", line))
            )
            yield {"connection_string": f"AccountName=dimbal;AccountKey={key};BlobEndpoint={address}/dimbal"}
        finally:
            server.kill()


@contextmanager
def gcs_emulator():
    """The storage options for an emulator of Google Cloud Storage, which has the bucket `lake`."""
    os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"  # That needs gRPC, which the emulator lacks.
    pytest.importorskip("gcsfs")
    emulator = pytest.importorskip("gcp_storage_emulator.server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with emulator.create_server("127.0.0.1", port, in_memory=True, default_bucket="lake"):
        yield {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon", "project": "none"}
