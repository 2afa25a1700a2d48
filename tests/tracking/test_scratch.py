import signal
import subprocess
import sys
import tempfile

from rashomon.tracking.scratch import remove_abandoned_scratch, scratch_folder

KILLED = """
import os, tempfile
from rashomon.tracking.scratch import libraries_use_scratch, scratch_folder

with scratch_folder() as folder, libraries_use_scratch():
    (folder / "weights").touch()
    tempfile.mkdtemp()
    os.kill(os.getpid(), 9)
"""


def test_the_scratch_of_a_killed_command_is_removed_and_that_of_a_living_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -signal.SIGKILL
    assert list(tmp_path.glob("*/weights"))
    with scratch_folder() as living:
        remove_abandoned_scratch()
        assert [path for path in tmp_path.iterdir() if path.is_dir()] == [living]
    assert list(tmp_path.iterdir()) == []
