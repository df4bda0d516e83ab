"""Records `combinations/`, `zclip.json` and `units.json` from the libraries that they follow.

Run it with torch 2.13, optax 0.2.9, zclip 1.0.0 and h5py. It imports nothing of Trainop.
"""

import io
import json
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import optax
import torch
from torch.optim import _muon, lr_scheduler
from zclip import ZClip

FOLDER = Path(__file__).parent
LAYERS = ["layer_0", "layer_1", "layer_2", "head"]
STEPS, BATCH_SIZE = 48, 16
# Trainop's epsilon stands beside the uncorrected root, and torch's beside the corrected one.
ADAMW = {"type": "adamw", "epsilon": 1e-12, "weight_decay": 0.05}
COMBINATIONS = {
    "muon_thaw_average": {
        "optimizer": ADAMW | {"type": "muon", "layer_decay": 0.8},
        "freeze": {"layers": 2, "until_step": 6, "thaw_every_steps": 7},
        "average": {"decay": 0.8},
        "schedule": {"type": "one_cycle", "learning_rate": 0.02, "peak_at": 0.25},
    },
    "groups_of_three_rules": {
        "optimizer": ADAMW | {"layer_decay": 0.6},
        "groups": [
            {"match": "^layer_1/", "learning_rate_scale": 3, "optimizer": ADAMW | {"type": "muon"}},
            {"match": "^head/", "learning_rate_scale": 0.1, "optimizer": {"type": "lion"}},
        ],
        "freeze": {"layers": 1, "until_step": 9},
        "clip": {"adaptive": 0.2, "global_norm": 0.3},
        "schedule": {"type": "cosine", "learning_rate": 0.02, "restarts": {"steps": 7}},
    },
    "auto_among_clips": {
        "optimizer": {"type": "sgd", "momentum": 0.9},
        "clip": {"adaptive": 2, "auto": True, "global_norm": 1.2},
        "schedule": {"type": "cosine", "learning_rate": 0.3, "restarts": {"steps": 9, "factor": 3}},
    },
}

# The orthogonalisation stays in float32.
torch.Tensor.bfloat16 = torch.Tensor.clone


def initial_weights():
    with zipfile.ZipFile(FOLDER / "model.keras") as archive:
        stored = h5py.File(io.BytesIO(archive.read("model.weights.h5")))["layers"]
    return {
        f"{layer}/{kind}": torch.tensor(stored[dense]["vars"][at][:], requires_grad=True)
        for layer, dense in zip(LAYERS, ["dense", "dense_1", "dense_2", "dense_3"], strict=True)
        for at, kind in (("0", "kernel"), ("1", "bias"))
    }


def loss_at(step, weights, scale=1):
    data, first = np.load(FOLDER / "train.npz"), (step - 1) % 4 * BATCH_SIZE
    x, y = (torch.tensor(data[key][first : first + BATCH_SIZE]) for key in "xy")
    for layer in LAYERS:
        x = x @ weights[f"{layer}/kernel"] + weights[f"{layer}/bias"]
        x = x if layer == "head" else x.tanh()
    return scale * torch.nn.functional.cross_entropy(x, y)


def rates_of(schedule):
    peak = schedule["learning_rate"]
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], peak)
    if restarts := schedule.get("restarts"):
        scheduler = lr_scheduler.CosineAnnealingWarmRestarts(
            optimizer, restarts["steps"], restarts.get("factor", 1)
        )
    else:
        scheduler = lr_scheduler.OneCycleLR(
            optimizer, peak, STEPS, pct_start=schedule["peak_at"], cycle_momentum=False
        )
    for _ in range(STEPS):
        yield scheduler.get_last_lr()[0]
        optimizer.step()
        scheduler.step()


def updater(name, weight, spec):
    """A function of the rate, which moves this one variable."""
    decay = spec.get("weight_decay", 0) * name.endswith("kernel")
    if spec["type"] == "lion":
        lion = optax.lion(1.0, weight_decay=decay)
        state = [lion.init(weight.detach().numpy())]

        def move(rate):
            change, state[0] = lion.update(weight.grad.numpy(), state[0], weight.detach().numpy())
            weight.data += rate * torch.tensor(np.array(change))

        return move
    if spec["type"] == "sgd":
        optimizer = torch.optim.SGD([weight], momentum=spec["momentum"])
    elif spec["type"] == "muon" and re.match(r"layer_\d/kernel", name):
        optimizer = _muon.Muon([weight], weight_decay=decay, adjust_lr_fn="match_rms_adamw")
    else:
        optimizer = torch.optim.AdamW([weight], eps=spec["epsilon"], weight_decay=decay)

    def move(rate):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()

    return move


def clip_units(gradient, weight, ratio):
    clip = optax.adaptive_grad_clip(ratio)
    return np.array(clip.update(gradient, clip.init(weight), weight)[0])


def trajectory(spec):
    weights, freeze, clip = initial_weights(), spec.get("freeze", {}), spec.get("clip", {})
    plans = {}
    for name, weight in weights.items():
        group = next(
            (each for each in spec.get("groups", []) if re.search(each["match"], name)), {}
        )
        depth, first = LAYERS.index(name.split("/")[0]), 1
        if (above := freeze.get("layers", 0) - 1 - depth) >= 0:
            first = freeze["until_step"] + 1 + above * freeze.get("thaw_every_steps", 0)
        scale = group.get("learning_rate_scale", 1)
        scale *= spec["optimizer"].get("layer_decay", 1) ** (3 - depth)
        plans[name] = first, scale, updater(name, weight, group.get("optimizer", spec["optimizer"]))
    case = {"spec": spec, "steps": STEPS, "learning_rate": list(rates_of(spec["schedule"]))}
    case |= {"loss": [], "grad_norm": []}
    zclip, average = ZClip(max_grad_norm=clip.get("global_norm")), {}
    for step, rate in enumerate(case["learning_rate"], 1):
        live = {name: each for name, each in weights.items() if plans[name][0] <= step}
        loss = loss_at(step, weights)
        gradients = torch.autograd.grad(loss, list(live.values()))
        case["loss"].append(loss.item())
        case["grad_norm"].append(torch.nn.utils.get_total_norm(gradients).item())
        for weight, gradient in zip(live.values(), gradients, strict=True):
            weight.grad = gradient.contiguous()
            if ratio := clip.get("adaptive"):
                clipped = clip_units(gradient.numpy(), weight.detach().numpy(), ratio)
                weight.grad = torch.tensor(clipped)
        if clip.get("auto"):
            zclip.step(as_model(live))
        elif "global_norm" in clip:
            torch.nn.utils.clip_grad_norm_(live.values(), clip["global_norm"])
        for name in live:
            plans[name][2](rate * plans[name][1])
        keep = spec.get("average", {}).get("decay", 0)
        now = {name: each.detach().clone() for name, each in weights.items()}
        average = {name: each.lerp(average.get(name, each), keep) for name, each in now.items()}
    averaged = {"averaged_weights": listed(average)} if "average" in spec else {}
    return case | {"final_weights": listed(weights), **averaged}


def as_model(weights):
    return SimpleNamespace(parameters=lambda: iter(weights.values()), modules=list)


def listed(weights):
    return {
        name: each.detach().double().numpy().round(7).tolist() for name, each in weights.items()
    }


def zclip_run():
    """The norms of a real run, in which one batch in twenty has a far larger loss."""
    weights, draw = initial_weights(), np.random.default_rng(0)
    optimizer, zclip = torch.optim.Adam(weights.values(), 0.003), ZClip(max_grad_norm=None)
    norms, clipped = [], []
    for step in range(1, 401):
        optimizer.zero_grad()
        loss_at(step, weights, draw.uniform(1, 30) if draw.random() < 0.05 else 1).backward()
        norms.append(zclip.step(as_model(weights)))
        clipped.append(torch.nn.utils.get_total_norm([w.grad for w in weights.values()]).item())
        optimizer.step()
    return {"norms": norms, "clipped": clipped}


def units():
    draw = np.random.default_rng(0)
    for shape in [(), (3,), (1, 3), (3, 1), (3, 2), (2, 3, 2), (2, 1, 2, 3), (2, 1, 2, 1, 2)]:
        weight, gradient = (draw.normal(size=shape).astype(np.float32) for _ in range(2))
        found = {
            "weight": weight,
            "gradient": gradient,
            "clipped": clip_units(gradient, weight, 0.7),
        }
        yield {name: values.tolist() for name, values in found.items()}


if __name__ == "__main__":
    (FOLDER / "combinations").mkdir(exist_ok=True)
    for name, spec in COMBINATIONS.items():
        (FOLDER / "combinations" / f"{name}.json").write_text(json.dumps(trajectory(spec)))
    (FOLDER / "zclip.json").write_text(json.dumps(zclip_run()))
    (FOLDER / "units.json").write_text(json.dumps({"ratio": 0.7, "cases": list(units())}))
