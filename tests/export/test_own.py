"""The worked examples train, get importance in their report, and give the same in ONNX Runtime."""

import sys
import warnings

import numpy as np
import pytest

import tercet
from support import ROOT, mixed_table

onnxruntime = pytest.importorskip("onnxruntime")

EXAMPLES = {
    "torch": ("feature_tokens", "tokens", "tokens.Transformer"),
    "tensorflow": ("residual_network", "residual", "residual.Network"),
}


@pytest.mark.parametrize("backend", EXAMPLES)
def test_an_example_trains_reports_and_exports(train, cli, monkeypatch, backend):
    pytest.importorskip({"torch": "onnxscript", "tensorflow": "tf2onnx"}[backend])
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder, name, path = EXAMPLES[backend]
    found, table = ["--config-dir", ROOT / "examples" / folder / "conf"], mixed_table(300)
    run = train(table, *found, f"model={name}", "trainer.epochs=12", "report=true")
    assert run.result["backend"] == backend and run.result["metrics"]["test"]["r2"] > 0.7
    assert "shuffled" in (run.path / "report.html").read_text()

    cli("export", run.path, "--output", "model.onnx", "--model-class", path, *found)
    model = tercet.load(run.path, getattr(sys.modules.pop(name), path.partition(".")[2]))
    session = onnxruntime.InferenceSession("model.onnx")
    table.loc[0, "a"], table.loc[1, "kind"], table.loc[2, "kind"] = np.nan, "unseen", ""
    for rows in (table[:1], table):
        inputs = {wanted.name: rows[wanted.name].to_numpy() for wanted in session.get_inputs()}
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_allclose(session.run(None, inputs)[0], model.predict(rows), rtol=1e-4)
