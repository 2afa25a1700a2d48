"""The files around the package agree with it."""

import re
import subprocess
import sys
import tomllib
from collections import Counter

import pytest
import yaml
from packaging.requirements import Requirement
from workspace import PROJECT

import rashomon
from docs.generate import reference
from rashomon import cli, project
from rashomon.data.synthetic import write_valueeval24
from rashomon.spec.policy import Policy, load_policy
from rashomon.spec.recipe import load_recipe
from rashomon.spec.study import load_study


def test_conda_pins_every_dependency_within_its_range():
    declared = map(
        Requirement, tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    pins = dict(
        pin.split("==")
        for pin in yaml.safe_load((PROJECT / "conda.yaml").read_text())["dependencies"][-1]["pip"]
    )
    assert all(requirement.specifier.contains(pins.pop(requirement.name)) for requirement in declared)
    assert pins == {}


def test_every_command_is_an_entry_point_with_all_its_options():
    entry_points = yaml.safe_load((PROJECT / "MLproject").read_text())["entry_points"]
    assert set(entry_points) == {"main", *rashomon.COMMANDS} - {"ui"}
    for name, entry in entry_points.items():
        names = re.findall(r"--(\w+) \{\1\}", entry["command"])
        assert {"folder", *names} == set(entry["parameters"])
        arguments = project.command_line(name.replace("main", "demo"), dict.fromkeys(names, "1"), PROJECT)
        assert None not in vars(cli.parser().parse_args(arguments)).values()


@pytest.mark.parametrize(
    "file", sorted(PROJECT.glob("experiments/*/*.yaml")), ids=lambda f: f"{f.parent.name}/{f.name}"
)
def test_every_shipped_experiment_is_valid(file):
    if "models" not in yaml.safe_load(file.read_text()):
        load_recipe(file)
        return
    study, cells = load_study(file)
    # A control differs from another row only once its epochs are set.
    recipes = [cell.recipe for cell in cells if cell.row not in study.controls.values()]
    assert len({str(recipe.settings()) for recipe in recipes}) == len(recipes)


def test_the_hate_speech_study_is_the_papers_200_trainings_and_50_of_personal():
    _, cells = load_study(PROJECT / "experiments/hate-speech/study.yaml")
    trainings = Counter()
    for cell in cells:
        trainings[cell.recipe.model.architecture] += cell.recipe.train.seeds
    papers_architectures = ["baseline", "hubi_medium", "user_id", "user_identifier"]
    assert trainings == dict.fromkeys([*papers_architectures, "personal"], 50)


def test_the_papers_14_labels_are_outputs_of_the_task(tmp_path, encoder):
    write_valueeval24(tmp_path, documents=20)
    file = PROJECT / "experiments/valueeval24/listed-labels.yaml"
    checked = rashomon.check(file, overrides={"data.path": str(tmp_path), "model.encoder": encoder})
    assert len(set(load_recipe(file).upsampling.labels) & set(checked.labels["train"])) == 14


def test_the_shipped_default_policy_is_the_built_in_one():
    assert load_policy(PROJECT / "registry/default.yaml") == Policy()
    assert load_policy(PROJECT / "registry/politeness.yaml").protected_labels == ("impolite",)


def test_the_reference_is_generated_from_the_schemas():
    assert (PROJECT / "docs/reference.md").read_text() == reference(), "run `python -m docs.generate`"


def test_links_in_the_manual_lead_somewhere():
    for page in (PROJECT / "README.md", *PROJECT.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page.name, link)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from rashomon import cli; assert cli.main(['train', 'bad.yaml']) == 2",
            "torch mlflow numpy pandas",
        ),
        (
            "import rashomon; rashomon.compare, rashomon.promote, rashomon.import_runs, rashomon.export",
            "torch transformers evaluate",
        ),
        ("import benchmarks.training, rashomon.training.loop", "mlflow pingouin bokeh optuna distributed"),
    ],
)
def test_a_path_imports_only_what_it_needs(tmp_path, code, absent):
    (tmp_path / "bad.yaml").write_text("data: {}")
    script = f"import sys; sys.path.append({str(PROJECT)!r}); {code}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not set(absent.split()) & set(loaded.stdout.split())
