"""Training speed, and the time to the first step, beside scripts that do the same work."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.service import Service, running_service
from benchmarks.speed.turns import PEER_ENVIRONMENT, PEERS, Bench, Check, Findings, Ratio
from service.devices.cpu import lacks_bfloat16
from trainop.documents import read_document

BANKING = Path(__file__).parents[2] / "examples" / "banking.yaml"
NO_DATA = "left out, as it needs --data"
BATCH, MLP_ROWS = 32, 32_000
# The first epoch is left out, as it holds tracing and compiling.
MLP_SPAN = 1000, 81_000
# Three passes over each matrix, less the gradient that would flow into the inputs.
MLP_GFLOP = 2 * BATCH * (2 * 64 * 128 + 3 * 128 * 128 + 3 * 128 * 10) / 1e9
# Trainer sorts by length within 50 batches, so only whole runs of 50 have the usual lengths.
BANKING_SPAN = 50, 100
# The products that an example needs, without padding. A MiniLM layer has 1.77 million weights in
# matrices. The two frozen layers take one pass each, and the next three take three, less a quarter
# as nothing below them is trained. In the last, only keys and values (a sixth) concern all tokens.
BANKING_TOKENS = 16.8
BANKING_GFLOP = 2 * 1.77e6 * ((2 + 8.75 + 3 / 6) * BANKING_TOKENS + 3 * 5 / 6) / 1e9


def printed(*command: object) -> list[str]:
    done = subprocess.run(
        list(map(str, command)), env=PEER_ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.split()


def figure(*command: object) -> float:
    return float(printed(*command)[-1])


def seconds_to_done(*command: object) -> float:
    began, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=PEER_ENVIRONMENT, **pipes) as script:
        assert b"done\n" in script.stdout, f"{command} failed"
        return time.perf_counter() - began


def script(bench: Bench, peer: str, name: str) -> tuple[Path, Path]:
    return bench.program(peer), PEERS / f"{name}.py"


def bare_loop(bench: Bench, spec: dict, first: int, last: int) -> float:
    arguments = json.dumps(spec), bench.scratch / "bare", first, last
    return figure(sys.executable, "-m", "benchmarks.speed.bare", *arguments)


def mlp_file(bench: Bench) -> Path:
    draw = np.random.default_rng(0)
    x = draw.normal(size=(MLP_ROWS, 64)).astype(np.float32)
    y = (x @ draw.normal(size=(64, 10)) + 4 * draw.normal(size=(MLP_ROWS, 10))).argmax(axis=1)
    np.savez(path := bench.scratch / "rows.npz", x=x, y=y)
    return path


def mlp_spec(file: object) -> dict:
    return {
        "task": "classification",
        "model": {"type": "mlp"},
        "data": {"train": str(file), "validation_fraction": 0},
        "clip": {"global_norm": 1.0},
        "train": {"steps": 1_000_000},
    }


def banking_spec(train: object, test: object, precision: str) -> dict:
    spec = read_document(BANKING.read_bytes())
    spec["data"] |= {"train": str(train), "validation": str(test)}
    spec["train"]["precision"] = precision
    return spec


def stored_banking(service: Service, folder: Path, precision: str) -> dict:
    files = (service.upload(folder / name) for name in ("train.csv", "test.csv"))
    return banking_spec(*files, precision)


def fastest_precision() -> str:
    return "float32" if lacks_bfloat16() else "mixed_bfloat16"


def precisions() -> list[str]:
    return list(dict.fromkeys(["float32", fastest_precision()]))


def share_of_peak(bench: Bench, gflops: float, precision: str) -> str:
    peak = max(
        figure(*script(bench, at, "matmul_peak"), at, precision) for at in ("keras", "torch")
    )
    return (
        f"{precision}: {gflops:.0f} GFLOP/s, {gflops / peak:.0%} of the matmul peak of {peak:.0f}"
    )


def mlp(bench: Bench) -> Findings:
    file, keras = mlp_file(bench), script(bench, "keras", "mlp_keras")
    torch = script(bench, "torch", "mlp_torch")
    with running_service(bench) as service:
        spec = mlp_spec(service.upload(file))
        rates = bench.medians(
            {
                "Trainop": partial(service.steps_per_second, spec, *MLP_SPAN),
                "stock Keras fit": partial(figure, *keras, "stock", file, 2000),
                "fit with XLA, 32 steps a call": partial(figure, *keras, "xla", file, 10_000),
                "a PyTorch loop": partial(figure, *torch, "stock", file, 3000),
                "one thread, fused AdamW": partial(figure, *torch, "tuned", file, 4000),
            }
        )
    ours = rates.pop("Trainop")
    for (peer, rate), reach in zip(rates.items(), (6, 2, 3, 3), strict=True):
        yield Ratio(peer, ours, rate, "steps/s", at_least=reach)
    yield share_of_peak(bench, ours * MLP_GFLOP, "float32")


def overhead(bench: Bench) -> Findings:
    """In three times the rounds, as one process differs from the next by more than the margin."""
    file, bench = mlp_file(bench), bench._replace(rounds=3 * bench.rounds)
    with running_service(bench) as service:
        spec = mlp_spec(service.upload(file))
        rates = bench.medians(
            {
                "Trainop": partial(service.steps_per_second, spec, *MLP_SPAN),
                "our bare loop": partial(bare_loop, bench, mlp_spec(file), *MLP_SPAN),
            }
        )
    yield Ratio("the MLP, to our bare loop", *rates.values(), "steps/s", at_least=0.95)


def overlap(bench: Bench) -> Findings:
    """A stand-in step takes as long as the preparation of its batch."""
    command = sys.executable, "-m", "benchmarks.speed.stand_in_device", bench.scratch
    for mode in ("overlapped", "in turn"):
        waited, reported = map(float, printed(*command, mode)[-2:])
        found = f"{mode}, the device waited {waited:.1%}, and device/waiting said {reported:.1%}"
        yield Check(f"{found}; under 10%", waited < 0.1) if mode == "overlapped" else found


def fine_tune(bench: Bench) -> Findings:
    if not bench.data:
        yield NO_DATA
        return
    folder = bench.data / "banking77"
    trainer = (*script(bench, "torch", "banking_transformers"), folder)
    keras_hub = (*script(bench, "keras", "banking_keras_hub"), folder)
    for precision in precisions():
        local = banking_spec(folder / "train.csv", folder / "test.csv", precision)
        peers = {"Trainer, grouped": (1.4, partial(figure, *trainer, precision, *BANKING_SPAN))}
        if precision == "float32":
            peers["Trainer's defaults"] = (1.4, partial(figure, *trainer, "defaults", 3, 18))
        if precision == fastest_precision():
            peers["keras-hub's fit"] = (3, partial(figure, *keras_hub, precision, 2, 8))
            peers["our bare loop"] = (0.95, partial(_bare_examples_per_second, bench, local))
        with running_service(bench) as service:
            spec = stored_banking(service, folder, precision)
            rates = bench.medians(
                {"Trainop": partial(service.examples_per_second, spec, BATCH, *BANKING_SPAN)}
                | {name: measure for name, (_, measure) in peers.items()}
            )
        for name, (reach, _) in peers.items():
            yield Ratio(f"{precision}, {name}", rates["Trainop"], rates[name], "examples/s", reach)
        yield share_of_peak(bench, rates["Trainop"] * BANKING_GFLOP, precision)


def _bare_examples_per_second(bench: Bench, spec: dict) -> float:
    return BATCH * bare_loop(bench, spec, *BANKING_SPAN)


def accuracy(bench: Bench) -> Findings:
    if not bench.data:
        yield NO_DATA
        return
    folder, precision = bench.data / "banking77", fastest_precision()
    with running_service(bench) as service:
        job = service.client.post("/jobs", json=stored_banking(service, folder, precision))
        ours = service.client.wait(job["id"], seconds=7200)["metrics"]["eval/accuracy"]
    theirs = figure(*script(bench, "torch", "banking_transformers"), folder, precision)
    # Two standard errors on 3,080 rows.
    yield Check(f"{ours:.4f} against Trainer's {theirs:.4f}, within 0.01", ours >= theirs - 0.01)


def start(bench: Bench) -> Findings:
    file, keras = mlp_file(bench), script(bench, "keras", "mlp_keras")
    with running_service(bench) as service:
        works = {"MLP": (8, mlp_spec(service.upload(file)), (*keras, "first-step", file, 1))}
        if bench.data:
            folder = bench.data / "banking77"
            cold = (*script(bench, "keras", "banking_keras_hub"), folder, "float32", 0, 1)
            works["MiniLM"] = (1.5, stored_banking(service, folder, fastest_precision()), cold)
        for name, (reach, spec, cold) in works.items():
            contenders = {
                "Trainop": partial(service.seconds_to_first_step, spec),
                "a cold script": partial(seconds_to_done, *cold),
            }
            for fill_caches in contenders.values():
                fill_caches()
            ours, theirs = bench.medians(contenders).values()
            yield Ratio(f"{name}, a cold script over Trainop", theirs, ours, "s", at_least=reach)


GROUPS = {
    "mlp": mlp,
    "overhead": overhead,
    "overlap": overlap,
    "fine-tune": fine_tune,
    "accuracy": accuracy,
    "start": start,
}
