import os
import subprocess
import sys

import pytest

from fastpac.core import saving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and processes")

KILLED = """
import os, sys
from fastpac.core import saving
if sys.argv[2] == "named":
    saving._open_nameless = lambda folder: None
with saving.replacing(sys.argv[1]) as file:
    file.write(b"half")
    os._exit(9)
"""


@pytest.mark.parametrize("draft", ["nameless", "named"])
def test_a_kill_leaves_the_old_file_and_in_the_end_no_draft(tmp_path, draft):
    (path := tmp_path / "out.csv").write_text("old")
    subprocess.run([sys.executable, "-c", KILLED, path, draft])
    assert path.read_text() == "old"
    if draft == "named":
        assert len(os.listdir(tmp_path)) == 2
    with saving.replacing(path) as file:
        file.write(b"new")
    assert (os.listdir(tmp_path), path.read_text()) == (["out.csv"], "new")


@pytest.mark.parametrize("lacking", [None, "O_TMPFILE", "link"])
def test_the_mode_is_kept(tmp_path, monkeypatch, lacking):
    if lacking == "link":
        monkeypatch.setattr(os, "link", lambda *arguments, **options: os.stat(""))
    elif lacking:
        monkeypatch.delattr(os, lacking, raising=False)
    (path := tmp_path / "private.csv").touch(0o600)
    with saving.replacing(path) as file:
        file.write(b"new")
    assert (path.stat().st_mode & 0o777, path.read_text()) == (0o600, "new")
