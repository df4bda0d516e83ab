"""How a job's data was understood."""

import numpy as np

from service.data.description import DataDescription, ExampleRow
from service.data.examples import TARGET, Dataset
from service.training.model.trainable import TrainableModel

MAX_LABELS_LISTED = 1000
MAX_FILES_LISTED = 100


def describe_data(model: TrainableModel, dataset: Dataset) -> DataDescription:
    splits = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    # Spread over the file, which may be sorted by label.
    given, seed = model.input, model.task.options.train.seed
    indices = np.unique(np.linspace(0, len(dataset.train) - 1, given.example_rows).astype(np.int64))
    batch = given.augmented(dataset.train.take(indices), seed, np.ones_like(indices), indices)
    examples = [
        ExampleRow(
            file=origin.file,
            row=origin.row,
            path=origin.path,
            picture=picture,
            inputs=inputs,
            target=model.task.show(batch[TARGET][at]) if TARGET in batch else None,
            transcript=model.task.transcript(model.input, {k: v[at] for k, v in batch.items()}),
        )
        for at, (origin, inputs, picture) in enumerate(
            zip(
                dataset.train.origins(indices),
                given.show(batch),
                given.thumbnails(batch),
                strict=True,
            )
        )
    ]
    return DataDescription(
        columns=list(dataset.columns),
        rows={name: len(rows) for name, rows in splits.items() if rows},
        labels=dataset.labels
        and [
            each.model_copy(update={"weight": model.task.class_weights.get(each.label)})
            for each in dataset.labels[:MAX_LABELS_LISTED]
        ],
        positive_label=model.task.positive_label,
        dialogues=dataset.dialogues,
        examples=examples,
        files=list(dataset.files[:MAX_FILES_LISTED]),
        is_whole=dataset.is_whole,
    )
