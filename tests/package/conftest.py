"""An installation as users get it: the CPack archive, unpacked and then moved."""

import shutil

import pytest
from outsider import run


@pytest.fixture(scope="session")
def archive(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder)
    (path,) = folder.glob("tenon-*.tar.gz")
    return path


@pytest.fixture
def prefix(archive, tmp_path):
    run("tar", "--extract", "--file", archive, "--directory", tmp_path)
    (unpacked,) = tmp_path.glob("tenon-*")
    return shutil.move(unpacked, tmp_path / "moved here")
