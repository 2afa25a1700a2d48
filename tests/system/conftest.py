import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache
from packaging.requirements import Requirement
from workspace import PROJECT, free_port


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    folder = tmp_path_factory.mktemp("repository") / "project.git"
    git = [
        "git",
        f"--git-dir={folder / '.git'}",
        f"--work-tree={PROJECT}",
        "-c",
        "user.name=tests",
        "-c",
        "user.email=tests@localhost",
    ]
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(
        [
            *git,
            "add",
            "src",
            "experiments",
            "registry",
            "MLproject",
            "conda.yaml",
            "pyproject.toml",
            "README.md",
        ],
        check=True,
        cwd=PROJECT,
    )
    subprocess.run([*git, "commit", "-qm", "Snapshot"], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "-q", "."], check=True)
    return folder


@pytest.fixture
def pretrained():
    """Tests do not reach the Hub, so they use the demo's encoder only if it has been fetched."""
    if not try_to_load_from_cache("google/bert_uncased_L-2_H-128_A-2", "model.safetensors"):
        pytest.skip("the 2-layer BERT is not in the Hugging Face cache; `make demo` puts it there")


@pytest.fixture
def environment_with(tmp_path):
    """Builds a virtual environment that holds just some requirements and theirs, linked from this one."""

    def build(requirements):
        folder, done = tmp_path / "environment", set()
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        waiting = [(Requirement(line), True) for line in requirements]
        while waiting:
            wanted, direct = waiting.pop()
            found = distribution(wanted.name)
            assert not direct or wanted.specifier.contains(found.version), wanted
            if (key := (found.name, *sorted(wanted.extras))) in done:
                continue
            done.add(key)
            for needed in map(Requirement, found.requires or ()):
                if not needed.marker or any(
                    needed.marker.evaluate({"extra": e}) for e in ("", *wanted.extras)
                ):
                    waiting.append((needed, False))
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (packages / top).exists():
                    (packages / top).symlink_to(found.locate_file(top))
        for script in ("mlflow", "uvicorn"):
            (folder / "bin" / script).write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m {script} "$@"\n')
            (folder / "bin" / script).chmod(0o755)
        return folder

    return build


class Postgres:
    def __init__(self, tools, folder):
        self.tools, self.folder, self.port = tools, folder, free_port()
        self.uri = f"postgresql+psycopg2://mlflow@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "--username=mlflow", "--auth=trust", "--no-sync")

    def start(self):
        self._run("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {self.port} -k {self.folder} -F")

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "fast")

    def _run(self, tool, *arguments):
        command = [self.tools / tool, "-D", self.folder, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def postgres():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not programs[-1]:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(programs[-1]).parent, folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
