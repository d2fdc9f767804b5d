"""Writes this version's data folder and backup into releases/, for every later version to open."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import msgspec

from tests.live import Server
from tests.server.test_data import contents, fill

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    server = Server(folder / "data").start()
    try:
        diagnosis_id = fill(server)
        (folder / "answers.json").write_bytes(msgspec.json.encode([diagnosis_id, contents(server, diagnosis_id)]))
        server.run("backup", folder / "backup.zip", check=True)
    finally:
        server.stop()
    server.log.unlink()
    (folder / "data" / "secret_key").unlink()
    shutil.make_archive(str(Path(__file__).with_name("releases") / version("tracelens-server")), "zip", folder)
