"""What transformers and PEFT make of some pictures. Takes the requests' and the answers' paths."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from peft import PeftModel
from transformers.image_utils import load_image


def logits(folder: Path, pictures: list[str], is_resized: bool) -> list:
    kind, options = transformers.AutoModelForImageClassification, {}
    if (folder / "adapter_config.json").exists():
        manifest = json.loads((folder / "manifest.json").read_text())
        base = kind.from_pretrained(manifest["base"], **manifest["base_options"])
        model = PeftModel.from_pretrained(base, folder)
    else:
        model = kind.from_pretrained(folder)
    if model.config.model_type == "vit":
        options["interpolate_pos_encoding"] = True
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    loaded = [load_image(each) for each in pictures]
    inputs = processor(loaded, do_resize=not is_resized, return_tensors="pt")
    with torch.no_grad():
        return np.asarray(model.eval()(**inputs, **options).logits).tolist()


if __name__ == "__main__":
    requests = json.loads(Path(sys.argv[1]).read_text())
    answers = [logits(Path(folder), *others) for folder, *others in requests]
    Path(sys.argv[2]).write_text(json.dumps(answers))
