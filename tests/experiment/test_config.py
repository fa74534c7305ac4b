import math
from pathlib import Path

import pytest

from svmbench.config.loading import parse_config, read_config
from svmbench.config.schema import Config
from svmbench.config.sections import Archive, Limits, SelectionSettings, Studies, Timing
from svmbench.errors import InputError
from svmbench.experiment.provenance import PublicNames

ROOT = Path(__file__).parents[2]


def parse(**given):
    return parse_config({"datasets": ["iris"], **given})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"solver": ["smo"]}, "Unknown key 'solver'. Did you mean 'solvers'"),
        ({"c": [1]}, "Did you mean 'C'"),
        ({"selection": {"fold": 3}}, "at `selection`.*Did you mean 'folds'"),
        ({"report": {"paper": {"fontsize": 9}}}, "Did you mean 'font_size'"),
        ({"kernels": [{"kind": "rbf", "gama": 1}]}, r"at `kernels\[0\]`.*Did you mean 'gamma'"),
        ({"kernels": [{"kind": "rbf", "C": 1}]}, "`C` belongs at the top level"),
        ({"datasets": ["iriss"]}, "Did you mean 'iris'"),
        ({"datasets": None}, "`datasets`: This key is required"),
        ({"gamma": [1, 10]}, "some texts call gamma, is `C` here"),
        ({"C": [1, 0]}, r"at `C\[1\]`.*greater than 0"),
        ({"C": math.nan}, r"at `C\[0\]`"),
        ({"C": 1, "nu": 1}, "C or nu, not both"),
        ({"nu": "small"}, "nu"),
        ({"nu": [{}]}, "nu"),
        ({"C": "inf", "loss": "logistic"}, "only the hinge loss"),
        ({"loss": "logistc"}, "Did you mean 'logistic'"),
        ({"gaps": [1]}, "less than 1"),
        ({"solvers": []}, "The list is empty"),
        ({"solvers": ["osqp", {"name": "osqp", "formulation": "primal"}]}, "its own `label`"),
        ({"datasets": ["iris", "iris"]}, "its own `name`"),
        ({"name": "../elsewhere"}, "can't name a folder"),
        ({"report": {"solvers": ["smoo"]}}, "Did you mean 'smo'"),
        ({"loss": "epsilon-insensitive"}, "no dataset has `task: regression`"),
        ({"datasets": [{"name": "iris", "C": [0]}]}, r"at `datasets\[0\].C\[0\]`"),
        ({"solvers": [{"name": "a", "step": 1, "sweep": {"step": [1, 2]}}]}, "both as a fixed parameter"),
        ({"solvers": [{"name": "a", "sweep": {name: [1, 2] for name in "abcdefgh"}}]}, "256 variants"),
        ({"kernels": ["precomputed"]}, "`precomputed: true`"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_a_hint(given, message):
    with pytest.raises(InputError, match=message):
        parse(**given)


def test_numbers_that_yaml_reads_as_text_are_numbers(tmp_path):
    path = tmp_path / "my study.yaml"
    path.write_text("datasets: iris\nC: [1e-3, inf]\ngaps: 1e-4\nsolvers: [{name: mine, step: 1e-4, mode: e5}]")
    config = read_config(path)
    assert (config.name, config.C, config.gaps) == ("my study", (0.001, math.inf), (0.0001,))
    assert config.solvers[0].params == {"step": 0.0001, "mode": "e5"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("name: café\r\n\r\ndatasets: [iris]\r\n".encode(encoding))
    assert read_config(tmp_path / "a.yaml") == parse(name="café")


def test_broken_yaml_is_refused_with_its_line(tmp_path):
    (tmp_path / "a.yaml").write_text("datasets: [iris]\n\tC: 1\n")
    with pytest.raises(InputError, match="line 2"):
        read_config(tmp_path / "a.yaml")


def test_a_key_may_be_set_only_once_but_may_override_a_merged_one(tmp_path):
    (path := tmp_path / "a.yaml").write_text("C: 1\ndatasets: [iris]\nC: 10\n")
    with pytest.raises(InputError, match="`C` is set on line 1 and again on line 3"):
        read_config(path)
    path.write_text("datasets: [&a {name: a, source: moons}, {<<: *a, name: b}]")
    assert [dataset.name for dataset in read_config(path).datasets] == ["a", "b"]


def test_a_sweep_becomes_labelled_variants_that_survive_the_manifest():
    config = parse(solvers=[{"name": "apg", "warm": 1, "sweep": {"step": ["1e-1", 1], "restart": [True, False]}}])
    assert [solver.label for solver in config.solvers] == [
        f"apg (step={step}, restart={restart})" for step in (0.1, 1) for restart in ("true", "false")
    ]
    assert config.solvers[1].params == {"warm": 1, "step": 0.1, "restart": False}
    assert parse_config(PublicNames().config(config)) == config


def test_nu_stands_for_one_over_twice_C():
    assert (1, 0.1, math.inf) == parse(nu=[0.5, 5, 0]).C


def test_a_kernel_matrix_gets_its_own_kernel_and_other_data_does_not():
    config = parse(datasets=["iris", {"path": "gram.npz", "precomputed": True}], kernels=["rbf"])
    kinds = [[kernel.kind for kernel in config.kernels_for(dataset)] for dataset in config.datasets]
    assert kinds == [["rbf"], ["precomputed"]]


def test_the_selecting_solver_may_be_named_by_its_label():
    primal = {"name": "osqp", "label": "mine", "formulation": "primal"}
    assert parse(solvers=[primal], selection={"solver": "mine"}).selector.params == {"formulation": "primal"}
    assert parse(solvers=[primal], selection={"solver": "each"}).selector.name == "auto"


def test_limits_follow_the_data_and_the_machine_unless_they_are_given():
    assert [Limits().seconds_for(rows) for rows in (100, 2500, 10**6)] == [1, 3, 20]
    assert [Limits().memory_for(1), Limits().memory_for(1000), Limits().memory_for(1, 2000)] == [
        4000,
        10000,
        2000,
    ]
    assert (Limits(seconds=0.5).seconds_for(10**6), Limits(memory_mb=7).memory_for(1000)) == (0.5, 7)


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_a_shipped_config_comes_back_from_the_manifest_unchanged(path):
    config = read_config(path)
    assert parse_config(PublicNames().config(config)) == config


@pytest.mark.parametrize("section", [Config, SelectionSettings, Limits, Timing, Studies, Archive])
def test_the_manual_describes_every_key(section):
    manual = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert [key for key in section.model_fields if f"{key}`" not in manual] == []
