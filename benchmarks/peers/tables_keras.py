"""Keras on a table, as a script would do it: several fits with exports, or a search by Optuna.

    tables_keras.py jobs TABLE.json FOLDER
    tables_keras.py search TABLE.json SEED

TABLE.json names an .npz file of prepared rows, and holds the settings that Trainop is given too.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np

mode, table, argument = sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), sys.argv[3]
arrays = np.load(table["arrays"])
train, validation = (arrays["x"], arrays["y"]), (arrays["held_x"], arrays["held_y"])
BATCH = 32


def new_model(rate: float, dropout: float = 0, weight_decay: float = 0.01) -> keras.Model:
    layers = [keras.Input(train[0].shape[1:])]
    for _ in range(2):
        layers.append(keras.layers.Dense(128, "relu"))
        layers += [keras.layers.Dropout(dropout)] if dropout else []
    classes = table["classes"]
    model = keras.Sequential([*layers, keras.layers.Dense(classes or 1)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True) if classes else "mse"
    model.compile(keras.optimizers.AdamW(rate, weight_decay=weight_decay), loss)
    return model


def fit(model: keras.Model, epochs: int, *callbacks: keras.callbacks.Callback) -> None:
    options = {"epochs": epochs, "verbose": 0, "callbacks": list(callbacks)}
    model.fit(*train, BATCH, validation_data=validation, validation_batch_size=1024, **options)


def jobs() -> None:
    for number, rate in enumerate(table["rates"]):
        fit(model := new_model(rate), table["epochs"])
        model.export(f"{argument}/{number}", verbose=False)


def search() -> None:
    import optuna

    def objective(trial: optuna.Trial) -> float:
        model, losses = (
            new_model(
                trial.suggest_float("rate", *table["rate"], log=True),
                trial.suggest_float("dropout", *table["dropout"]),
                trial.suggest_float("weight_decay", *table["weight_decay"], log=True),
            ),
            [],
        )

        def report(epoch: int, logs: dict) -> None:
            losses.append(logs["val_loss"])
            trial.report(min(losses), epoch + 1)
            if trial.should_prune():
                raise optuna.TrialPruned

        fit(model, table["epochs"], keras.callbacks.LambdaCallback(on_epoch_end=report))
        return min(losses)

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=int(argument)),
        pruner=optuna.pruners.SuccessiveHalvingPruner(table["first_epochs"], table["factor"]),
    )
    study.optimize(objective, table["trials"])
    print(study.best_value)


{"jobs": jobs, "search": search}[mode]()
