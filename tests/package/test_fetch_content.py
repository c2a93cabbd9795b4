"""A project builds Tenon as a part of itself, from a git URL."""

import json
import re
import shutil

import pytest
from outsider import assert_c_host, assert_tour, configure, run


def read_cache(build):
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))


@pytest.fixture(scope="module")
def project(source_dir):
    return source_dir / "tests" / "package" / "fetching_project"


@pytest.fixture(scope="module")
def fetch(source_dir, tmp_path_factory):
    """The variables with which the project fetches a repository of the files as they are now."""
    folder = tmp_path_factory.mktemp("fetch")
    repository = folder / "repository"
    shutil.copytree(source_dir, repository, ignore=shutil.ignore_patterns(".*", "build"))
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (
        ["init", "-b", "main"],
        ["add", "."],
        ["commit", "--no-gpg-sign", "-m", "Test"],
    ):
        run("git", *identity, *command, cwd=repository)
    return {"TENON_URL": repository.as_uri(), "FETCHCONTENT_BASE_DIR": folder / "dependencies"}


@pytest.fixture(scope="module")
def plain_build(project, fetch, tmp_path_factory):
    build = tmp_path_factory.mktemp("plain")
    configure(project, build, CMAKE_EXPORT_COMPILE_COMMANDS="ON", **fetch)
    return build


def test_the_parent_keeps_its_own_settings(plain_build, tmp_path):
    assert read_cache(plain_build)["CMAKE_BUILD_TYPE"] == ""
    assert not (plain_build / "CPackConfig.cmake").exists()

    entries = json.loads((plain_build / "compile_commands.json").read_text())
    assert not any("-Werror" in entry["command"] for entry in entries)
    # Tenon's examples and tests are not built, so this is the parent's host alone.
    (host,) = [entry for entry in entries if re.search("-src/(sdk|tests)/", entry["file"])]
    assert not re.search(" -(W|f|std|O)", host["command"])

    run("cmake", "--install", plain_build, "--prefix", tmp_path)
    assert not any(tmp_path.iterdir())


def test_each_configuration_has_the_plugin_beside_its_library(project, fetch, tmp_path):
    configure(project, tmp_path, "Ninja Multi-Config", TENON_URL=fetch["TENON_URL"])
    commands = run("ninja", "-C", tmp_path, "-f", "build-Release.ninja", "-t", "commands", "c_host")
    assert "/lib/Release/libtenon.so" in commands
    assert "/lib/Release/tenon/plugins/libtenon_cpu.so" in commands


def test_linking_a_host_builds_all_that_it_needs_to_run(project, fetch):
    # Unoptimised, and with paths that ccache sees alike in every run.
    folder = fetch["FETCHCONTENT_BASE_DIR"].parent
    build = folder / "build"
    launcher = f"env;CCACHE_BASEDIR={folder};CCACHE_SLOPPINESS=pch_defines,time_macros;ccache"
    options = {"CMAKE_CXX_COMPILER_LAUNCHER": launcher, "TENON_VECTOR_TARGETS": ""}
    configure(project, build, WITH_CXX="ON", **options, **fetch)
    run("cmake", "--build", build, "--parallel", "2", "--target", "tour", "c_host")
    assert_tour(run(build / "tour"))
    assert_c_host(run(build / "c_host"))
