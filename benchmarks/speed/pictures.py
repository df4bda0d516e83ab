"""Training the top of ResNet-50, beside PyTorch and Keras."""

from functools import partial

from benchmarks.speed.service import running_service
from benchmarks.speed.training import BATCH, NO_DATA, figure, precisions, script, share_of_peak
from benchmarks.speed.turns import Bench, Findings, Ratio

SIZE, SPAN = 128, (4, 20)
# At 224 pixels, the frozen part takes 3.28 billion multiplications. The last three blocks take 0.81
# billion three times over, less the 0.21 billion of the gradients that would flow out of them.
GFLOP_OF_A_PICTURE = 2 * (3.28 + 3 * 0.81 - 0.21) * (SIZE / 224) ** 2
PEERS = {"a PyTorch loop": ("torch", 1.2), "Keras fit": ("keras", 1.5)}


def resnet(bench: Bench) -> Findings:
    if not bench.data:
        yield NO_DATA
        return
    with running_service(bench) as service:
        file = service.upload(bench.data / "clothing" / "train.zip")
        for precision in precisions():
            spec = {
                "task": "classification",
                "model": {"type": "pretrained", "name": "microsoft/resnet-50"},
                "data": {"train": file, "image_size": SIZE, "validation_fraction": 0},
                "freeze": {"embeddings": True, "layers": 13},
                "train": {"epochs": 100, "precision": precision},
            }
            rates = bench.medians(
                {"Trainop": partial(service.examples_per_second, spec, BATCH, *SPAN)}
                | {
                    name: partial(
                        figure, *script(bench, at, f"resnet_{at}"), precision, SIZE, *SPAN
                    )
                    for name, (at, _) in PEERS.items()
                }
            )
            for name, (_, reach) in PEERS.items():
                yield Ratio(
                    f"{precision}, {name}", rates["Trainop"], rates[name], "pictures/s", reach
                )
            yield share_of_peak(bench, rates["Trainop"] * GFLOP_OF_A_PICTURE, precision)


GROUPS = {"resnet": resnet}
