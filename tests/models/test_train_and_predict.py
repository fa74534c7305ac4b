import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from typer.testing import CliRunner

from svmbench import InputError, load_model
from svmbench.cli.model import commands
from svmbench.models.evaluation import ClassScores, ErrorScores

STORED = Path(__file__).with_name("format_1.model")


def run(*arguments, cores=1):
    return CliRunner().invoke(commands, [*map(str, arguments), "--cores", str(cores)], catch_exceptions=False).stdout


def customers(rows, seed):
    """Those on the basic plan who are young leave; the old ones upgrade; all others stay."""
    random = np.random.default_rng(seed)
    age = np.where(random.random(rows) < 0.5, random.uniform(20, 35, rows), random.uniform(55, 70, rows)).round(2)
    plan = random.choice(["basic", "full"], rows)
    return pd.DataFrame(
        {
            "customer_id": [f"{seed:02}{number:05}" for number in range(rows)],
            "age": age,
            "plan": plan,
            "spent": np.where(random.random(rows) < 0.1, np.nan, random.normal(100, 10, rows).round(2)),
            "outcome": np.where(plan == "full", "stays", np.where(age < 45, "=leaves", "upgrades")),
        }
    )


def trained(folder, frame, *options, cores=1):
    frame.to_csv(folder / "train.csv", index=False)
    printed = run("train", folder / "train.csv", "--output", folder / "m.model", *options, cores=cores)
    return printed, load_model(folder / "m.model")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "printed.txt").write_text(trained(folder, customers(120, 0))[0], encoding="utf-8")
    return folder


def predicted(folder, frame):
    frame.to_csv(folder / "new.csv", index=False)
    (folder / "out.csv").unlink(missing_ok=True)
    printed = run("predict", folder / "m.model", folder / "new.csv", "--output", folder / "out.csv")
    return printed, pd.read_csv(folder / "out.csv", dtype={"customer_id": str})


def test_train_says_what_it_chose_and_how_good_that_is(folder):
    printed, details = (folder / "printed.txt").read_text(encoding="utf-8"), load_model(folder / "m.model").details
    unseen = details["unseen"]
    assert (unseen["rows"], details["status"]) == (120, "solved")
    assert unseen["accuracy"] > 0.97
    assert unseen["baseline_accuracy"] == pytest.approx(np.mean(customers(120, 0)["outcome"] == "stays"))
    assert 0 <= details["gap"] <= 1e-4
    for words in (f"{unseen['accuracy']:.1%}", "95% interval", "Balanced", "True \\ predicted", "no clear difference"):
        assert words in printed


def test_columns_are_matched_by_name_and_text_stays_text(folder):
    new = customers(30, 1)
    new.loc[0, "customer_id"] = "=1+1"
    printed, found = predicted(folder, new[new.columns[::-1]])
    assert found["customer_id"].tolist() == ["'=1+1", *new["customer_id"][1:]]
    assert found["prediction"].tolist() == new["outcome"].replace("=leaves", "'=leaves").tolist()
    assert "100.0%" in printed
    model = load_model(folder / "m.model")
    assert model.predict(new).tolist() == new["outcome"].tolist()
    np.testing.assert_allclose(found[[f"probability_{name}" for name in model.classes]], model.predict_proba(new))


def test_missing_cells_and_new_categories_need_no_label(folder):
    new = pd.DataFrame({"plan": ["full", "full", "gold", None], "age": 30, "spent": [None, 0, 1, 1]})
    new.loc[1, "spent"] = customers(120, 0)["spent"].median()
    printed, found = predicted(folder, new)
    assert len(found) == 4
    assert found.iloc[0, 1:].tolist() == pytest.approx(found.iloc[1, 1:].tolist())
    assert "Accuracy" not in printed


def test_a_missing_column_is_named_and_leaves_no_output(folder, tmp_path):
    customers(5, 1).drop(columns="age").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="'age'"):
        run("predict", folder / "m.model", tmp_path / "new.csv", "--output", tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_nothing_else_is_overwritten(folder):
    data, model, notes = folder / "train.csv", folder / "m.model", folder / "printed.txt"
    before = [path.read_bytes() for path in (data, model, notes)]
    attempts = [("train", data, "--output", path) for path in (data, notes, folder)]
    attempts += [("predict", model, data, "--output", path) for path in (data, model, notes, folder)]
    for command in attempts:
        with pytest.raises(InputError, match="left as it is"):
            run(*command)
    assert [path.read_bytes() for path in (data, model, notes)] == before


def test_only_predictions_with_the_same_columns_are_replaced(folder, tmp_path):
    output = tmp_path / "out.csv"
    command = "predict", folder / "m.model", folder / "train.csv", "--output", output
    run(*command)
    header = output.read_text().splitlines()[0]
    output.write_text(f"{header}\n")
    run(*command)
    assert len(pd.read_csv(output)) == 120
    for own in ("name,prediction\nme,7\n", f"{header},my notes\n"):
        output.write_text(own)
        with pytest.raises(InputError, match="left as it is"):
            run(*command)
        assert output.read_text() == own


def rezipped(content, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        arrays = {name[:-4]: np.load(archive.open(name)) for name in archive.namelist()}
    np.savez(result, **arrays | change(arrays))
    return result.getvalue()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-50], "damaged"),
        (lambda content: content[:100] + bytes(200) + content[300:], "damaged"),
        (lambda content: b"age,plan\n", "not an svmbench model"),
        (lambda content: rezipped(content, lambda _: {"predictor.intercept": np.zeros(3)}), "checksum"),
        (lambda content: rezipped(content, lambda _: {"predictor.classes": np.array([{}])}), "damaged"),
        (lambda content: rezipped(content, lambda _: {"svmbench_model": json.dumps({"format": 2})}), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, cause, folder, tmp_path):
    (tmp_path / "bad.model").write_bytes(damage((folder / "m.model").read_bytes()))
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "bad.model")


def test_a_file_of_format_1_still_opens():
    """It was trained on customers(120, 0) with --kernel rbf. Later versions must read it, so don't write it again."""
    model, new = load_model(STORED), customers(50, 2)
    assert model.predict(new).tolist() == new["outcome"].tolist()
    assert metrics.log_loss(new["outcome"], model.predict_proba(new), labels=model.classes) < 0.1


@pytest.mark.parametrize("most_searched", [6000, 200])
def test_copies_of_noise_score_as_guessing_does(most_searched, tmp_path, monkeypatch):
    monkeypatch.setattr("svmbench.models.training.MOST_SEARCHED", most_searched)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(100, 5))).add_prefix("x").assign(y=random.choice(["a", "b"], 100))
    unseen = trained(tmp_path, pd.concat([frame] * 4), "--kernel", "rbf")[1].details["unseen"]
    low, high = unseen["interval"]
    assert unseen["rows"] == pytest.approx(400 if most_searched > 400 else 80, abs=8)
    assert low < 0.5 < high
    assert high - low > 1.6 / np.sqrt(unseen["rows"] / 4)  # the copies add nothing


def test_a_test_file_is_scored_and_not_trained_on(tmp_path):
    customers(40, 1).assign(outcome="stays").to_csv(tmp_path / "test.csv", index=False)
    model = trained(tmp_path, customers(60, 0), "--test", tmp_path / "test.csv", "--kernel", "linear", cores=2)[1]
    assert model.details["origin"]["rows"] == 60
    assert model.details["unseen"]["accuracy"] == np.mean(customers(40, 1)["plan"] == "full")


def test_a_class_of_one_row_stops_nothing(tmp_path):
    frame = pd.DataFrame({"x": [0.1, 0.5, 0.3, 0.9, 0.7, 0.2, 9.5], "y": ["a"] * 6 + ["b"]})
    unseen = trained(tmp_path, frame, "--kernel", "linear")[1].details["unseen"]
    assert unseen["confusion"] == [[6, 0], [1, 0]]


def test_regression_is_predicted_in_the_users_unit(tmp_path):
    x = np.random.default_rng(0).uniform(-3, 3, 150)
    frame = pd.DataFrame({"x": x, "price": 1e8 + 1000 * np.sin(x)})
    printed, model = trained(tmp_path, frame[:100], "--task", "regression", "--kernel", "rbf")
    assert model.details["unseen"]["rmse"] < 50 < 500 < model.details["unseen"]["baseline_rmse"]
    scored, found = predicted(tmp_path, frame[100:])
    np.testing.assert_allclose(found["prediction"], frame["price"][100:], atol=100, rtol=0)
    assert "RMSE" in printed
    assert "R²" in scored


def test_scores_in_chunks_are_those_of_the_whole():
    random = np.random.default_rng(0)
    truth, guessed, labels, classes = *random.normal(5, 1, (2, 90)), *random.integers(3, size=(2, 90))
    errors, counts = ErrorScores(), ClassScores(("a", "b", "c"))
    for part in (slice(10), slice(10, 10), slice(10, 90)):
        errors.add(truth[part], guessed[part], 5.0)
        counts.add(labels[part], classes[part], 0)
    peers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    assert {name: errors.to_json()[name] for name in peers} == pytest.approx(
        {n: f(truth, guessed) for n, f in peers.items()}
    )
    assert counts.to_json()["confusion"] == metrics.confusion_matrix(labels, classes).tolist()
    expected = binomtest(int(np.sum(labels == classes)), 90).proportion_ci(method="wilson")
    assert counts.interval(labels, classes, np.arange(90)) == pytest.approx(tuple(expected), abs=1e-6)
