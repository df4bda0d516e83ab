"""Runs the trainer inside the test process, as a worker would run it in its own."""

import hashlib
import json
import uuid
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from service import protocol
from service.data.files import Source
from service.job_spec.parsing import parse_spec
from service.job_spec.spec import file_references
from service.training import commands, loading

TIMED = ("examples_per_second", "device/")


def merged(base, **changes):
    """`base` with each section of `changes` laid over its own."""
    result = dict(base)
    for name, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(name), dict)
        result[name] = {**base[name], **value} if both and "type" not in value else value
    return result


class Run:
    """The link of one or more attempts, which keeps what a worker would store."""

    is_permitted = True

    def __init__(self, spec):
        self.spec = spec
        self.history, self.kept, self.events, self.rewinds, self.histograms = {}, {}, [], [], []
        self.initial = None
        self.planned = self.best = self.progress = self.outcome = self.stop_at = None
        self.journal, self.rungs = {}, []
        self.asked = {}
        """Adjustments, by the step after which they arrive."""

    @property
    def stop_requested(self):
        return bool(self.stop_at and self.progress and self.progress.step >= self.stop_at)

    def take_adjustments(self):
        due = [step for step in self.asked if step <= (self.progress.step if self.progress else 0)]
        arrived = [self.asked.pop(step) for step in due]
        self.journal = {each.number: each for each in arrived} | self.journal
        return arrived

    def fetch(self, folder):
        """Every checkpoint stays where it was saved."""

    def send(self, report):
        match report := protocol.REPORTS.validate_json(protocol.encode(report)):
            case protocol.Metrics():
                for name, values in report.values.items():
                    series = self.history.setdefault(name, {})
                    assert not series.keys() & set(report.steps), f"{name} was reported twice"
                    series.update(zip(report.steps, values, strict=True))
            case protocol.Saved():
                self.kept[report.checkpoint.step] = report.checkpoint
                self.kept = {s: c for s, c in self.kept.items() if s not in report.pruned}
                self.best = report.best
            case protocol.Rewound():
                self.rewinds.append(report)
                self.best = report.best
                self.kept = {s: c for s, c in self.kept.items() if s <= report.step}
                for name, series in self.history.items():
                    self.history[name] = {s: v for s, v in series.items() if s <= report.step}
            case protocol.Adjusted(number=number, step=step):
                assert self.journal[number].step is None and step not in self.history.get(
                    "loss", ()
                )
                self.journal[number] = self.journal[number].model_copy(update={"step": step})
            case protocol.Event():
                self.events.append(report)
            case protocol.RungScored():
                self.rungs.append(report)
            case protocol.InitialScores():
                self.initial = report
            case protocol.Planned():
                self.planned = report
            case protocol.ProgressReport():
                self.progress = report
            case protocol.Histograms():
                self.histograms += [(report.step, each) for each in report.histograms]

    def __getitem__(self, metric):
        return np.array(list(self.history[metric].values()))

    def events_of(self, kind):
        return [event for event in self.events if event.type == kind]

    def weights(self, step=None):
        return load_file(self.kept[step or max(self.kept)].folder / "weights.safetensors")

    def averaged(self, step=None):
        return load_file(self.kept[step or max(self.kept)].folder / "averaged.safetensors")

    def state(self, step=None):
        return load_file(self.kept[step or max(self.kept)].folder / "state.safetensors")

    def role(self, name):
        return next(row.role for row in self.planned.variables if row.name == name)

    def served(self):
        """The export's signatures and manifest."""
        path = self.outcome.export.path
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path.with_suffix(""))
            manifest = json.loads(archive.read("manifest.json"))
        self._loaded = tf.saved_model.load(str(path.with_suffix("") / "saved_model" / "1"))
        return self._loaded.signatures, manifest


class Trainer:
    """Specs name their files by path. `options` are fields of the command, such as `devices`."""

    def __init__(self, folder, **options):
        self.folder, self.options = folder, options

    def inputs(self, document, **more):
        document = json.loads(json.dumps(document, default=str))
        spec = parse_spec(document).spec
        files = {
            field: [_source(Path(name)) for name in names]
            for field, names in file_references(spec.data, spec.model, spec.init)
        }
        return protocol.JobInputs(spec=spec, files=files, cache=self.folder / "cache", **more)

    def plan(self, document, **inputs):
        command = protocol.Plan(inputs=self.inputs(document, **inputs))
        return commands.run_command(command, Run(command.inputs.spec))

    def export(self, run, inputs, step=None, format="saved_model"):
        """On demand. The run then serves this export."""
        checkpoint, folder = run.kept[step or max(run.kept)], self.folder / str(uuid.uuid4())
        command = protocol.Export(
            job_id="job_test", inputs=inputs, checkpoint=checkpoint, folder=folder, format=format
        )
        run.outcome = commands.run_command(command, Run(inputs.spec))
        return run.outcome

    def predictor(self, run, document, **inputs):
        """From the run's best checkpoint alone."""
        command = protocol.Load(
            inputs=self.inputs(document, **inputs).model_copy(update={"files": {}}),
            checkpoint=run.kept[run.outcome.export.step],
        )
        return loading.load_predictor(command, print)

    def faults(self, document, **inputs):
        failure = self.plan(document, **inputs)
        assert failure.kind == "failed" and failure.code == "invalid_spec", failure
        return dict(failure.faults)

    def train(self, document, *, ends="finished", export=False, stop_at=None, resume=None, **more):
        """Leaves the export out unless asked, as it takes longer than most tests' training."""
        inputs = self.inputs(document, **more)
        run = resume or Run(inputs.spec)
        run.spec, run.stop_at = inputs.spec, stop_at
        command = protocol.Train(
            job_id="job_test",
            inputs=inputs,
            folder=self.folder / f"attempt-{uuid.uuid4()}",
            checkpoints=list(run.kept.values()),
            rollbacks=[rewind.rollback for rewind in run.rewinds if rewind.rollback],
            restarts=bool(resume),
            adjustments=list(run.journal.values()),
            **self.options,
        )
        with mock.patch.object(
            commands, "export_at_end", commands.export_at_end if export else _no_export
        ):
            run.outcome = commands.run_command(command, run)
        expected = "stopped" if stop_at else ends
        assert getattr(run.outcome, "code", run.outcome.kind) == expected, run.outcome
        return run


def _no_export(model, sample, job_id, checkpoint, folder):
    return protocol.ExportFile(step=checkpoint.step, path=folder, size=0)


def _source(path):
    return Source(path.name, path, hashlib.sha256(path.read_bytes()).hexdigest())


def assert_close(first, second, tolerance=1e-6):
    for name in ("loss", "grad_norm"):
        np.testing.assert_allclose(first[name], second[name], rtol=10 * tolerance, err_msg=name)
    expected = second.weights()
    for name, values in first.weights().items():
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=tolerance, err_msg=name)


def assert_same_metrics(first, second, tolerance):
    def values(run, name):
        """A bias that has no effect holds only rounding errors, and so does its update."""
        kind, _, variable = name.partition("/")
        return (
            run[name] * run[f"var_norm/{variable}"][-len(run[name]) :]
            if kind == "update_ratio"
            else run[name]
        )

    for name in second.history:
        if not name.startswith(TIMED):
            np.testing.assert_allclose(
                values(first, name), values(second, name), tolerance, tolerance, err_msg=name
            )


def assert_same_run(first, second):
    assert_same_bytes(first.weights(), second.weights())
    assert_same_bytes(first.state(), second.state())
    if first.spec.average:
        assert_same_bytes(first.averaged(), second.averaged())
    for name in first.history:
        if not name.startswith(TIMED):
            assert first.history[name] == second.history[name], name
    assert first.best == second.best


def assert_same_bytes(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if first[name].tobytes() != second[name].tobytes()] == []


def predict(run, **columns):
    """With the run's export, by the file's own column names."""
    served, manifest = run.served()
    inputs = manifest["signatures"]["serving_default"]["inputs"]
    given = {
        name: tf.constant(columns[each.get("column", name)], each["dtype"])
        for name, each in inputs.items()
    }
    return {name: values.numpy() for name, values in served["serving_default"](**given).items()}
