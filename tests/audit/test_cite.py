import re
from dataclasses import replace

import pytest

from svmbench.audit.methods import bibliography, methods_paragraph
from svmbench.experiment.records import Results
from svmbench.experiment.records.manifest import SolverRecord


@pytest.fixture
def results(project):
    return Results.open("results/demo")


def keys(bibtex):
    return re.findall(r"@\w+\{(.*),", bibtex)


def test_the_paragraph_cites_exactly_the_entries_of_the_bibliography(command):
    bibtex, methods = (command("cite", "--only", part).stdout for part in ("bibtex", "methods"))
    assert keys(bibtex) == ["svmbench", "molder2021sustainable", "chang2011libsvm"]
    assert set(re.findall(r"\[(\w+)\]", methods)) == set(keys(bibtex))
    assert bibtex.count("{") == bibtex.count("}")
    assert command("cite").stdout == f"{methods}\n{bibtex}"


def test_the_paragraph_says_what_was_done_and_nothing_else(results):
    text = methods_paragraph(results)
    for fact in (
        results.manifest.experiment_id,
        "own (120 rows, 3 features, 3 classes)",
        "one against one",
        "2 stratified random splits with about 25%",
        "columns: standardised",
        "By stratified 5-fold",
        "we chose C (from 0.1, 1) and the rbf kernel's gamma.",
        "(0.01 or 1e-05)",
        "1 thread, at most 20 s",
        "Of 12 runs, 8 met the target and 4 failed with an error.",
    ):
        assert fact in text
    for untrue in (
        "weighted",
        "no dual variables",
        "different machines",
        "alone on",
        "test file",
        "We fixed",
    ):
        assert untrue not in text


def test_the_paragraph_follows_another_kind_of_run(results):
    manifest = results.manifest
    config = manifest.config | {"C": ["inf"], "class_weight": "balanced", "timing": {"exclusive": True}}
    [machine], own = manifest.machines.values(), manifest.datasets["own"]
    own = own.model_copy(update={"summary": own.summary | {"test_rows": 20}, "notes": ("It was sampled.",)})
    changes = {"config": config, "machines": {"a": machine, "b": machine}, "datasets": {"own": own}}
    (results.folder / "cv.csv").unlink()
    other = replace(results, manifest=manifest.model_copy(update=changes))
    other.runs.loc[other.runs["solver"] == "mine", "dual"] = float("nan")
    other.runs["balanced"] = True
    text = methods_paragraph(other)
    for fact in (
        "We fixed C = inf",
        "weighted",
        "Where mine returned no dual",
        "different machines",
        "alone on",
    ):
        assert fact in text
    assert "the given test file" in text and text.endswith("On own: It was sampled.")
    assert "cross-validation" not in text and "random split" not in text


def test_each_entry_appears_once_and_plain_text_becomes_a_comment(results):
    first, second = "@misc{first,\n title = {A}\n}", "@misc{second,\n title = {B}\n}"
    citations = {"a": f"{first}\n{second}", "b": second, "c": "Ask me:\nme@example.org"}
    solvers = {name: SolverRecord(name=name, citation=text) for name, text in citations.items()}
    bibtex = bibliography(results.manifest.model_copy(update={"solvers": solvers}))
    assert keys(bibtex)[2:] == ["first", "second"]
    assert bibtex.endswith("\n% Ask me: me at example.org")
