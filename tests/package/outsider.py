"""Builds and runs programs as someone outside the project does."""

import subprocess


def run(*command, **options):
    """Returns the standard output of a command that must succeed."""
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def configure(source, build, generator="Ninja", **variables):
    options = [f"-D{name}={value}" for name, value in variables.items()]
    run("cmake", "-G", generator, "-S", source, "-B", build, *options)


def assert_tour(output):
    assert "The distance from grey is 0.1025" in output


def assert_c_host(output):
    assert output == "The rows add up to 6 and 15.\n"
