"""The formats that a checkpoint can be exported in. A type of model lists those that fit it."""

from typing import TYPE_CHECKING, Literal

SAVED_MODEL = "saved_model"
"""The default, which fits every job."""

# What writes each, by name, so that the API loads no TensorFlow.
EXPORT_FORMATS = {
    SAVED_MODEL: "service.training.export.saved_model:write",
    "keras": "service.training.export.keras_file:write",
    "transformers": "service.training.export.transformers_folder:write",
    "peft": "service.training.export.peft_folder:write",
}

if TYPE_CHECKING:
    ExportFormat = str
else:
    ExportFormat = Literal[tuple(EXPORT_FORMATS)]
