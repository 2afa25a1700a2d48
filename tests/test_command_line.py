"""What the command line and `mlflow run` do around a command."""

import errno
import os
from pathlib import Path

import pytest

import rashomon
from rashomon import cli, project
from rashomon.spec.recipe import Recipe


def parsed(command, **parameters):
    return cli.parser().parse_args(project.command_line(command, parameters, Path()))


@pytest.mark.parametrize("key", Recipe.model_fields)
@pytest.mark.parametrize("command", ["check", "train", "sweep", "study", "demo"])
def test_every_top_level_recipe_key_is_a_parameter(command, key):
    required = {"study": {"file": "study.yaml"}, "demo": {}}.get(command, {"recipe": "recipe.yaml"})
    assert parsed(command, **required, **{key: "{}"}).overrides == [f"{key}={{}}"]


def test_commands_without_a_recipe_keep_the_arguments_of_those_names():
    assert parsed("rollback", name="tone").name == parsed("models", name="tone").name == "tone"
    assert parsed("promote", model="tone/2").model == "tone/2"
    assert parsed("init", data="ratings.csv").data == "ratings.csv"


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC, errno.EIO, errno.ENAMETOOLONG])
def test_an_error_of_the_system_is_a_message_that_names_the_place(monkeypatch, capsys, code):
    def fail(**_):
        raise OSError(code, os.strerror(code), "/some/place")

    monkeypatch.setattr(rashomon, "init", fail)
    assert cli.main(["init", "ratings.csv"]) == 2
    assert capsys.readouterr().err.startswith(f"rashomon: /some/place: {os.strerror(code)}.")
