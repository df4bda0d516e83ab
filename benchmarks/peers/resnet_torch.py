"""ResNet-50's last three blocks in a PyTorch loop, channels last. Prints pictures a second."""

import sys
import time

import torch
import transformers

precision, size, first, last = sys.argv[1], *map(int, sys.argv[2:])
model = transformers.AutoModelForImageClassification.from_pretrained(
    "microsoft/resnet-50", num_labels=10, ignore_mismatched_sizes=True
)
model.to(memory_format=torch.channels_last).train()
for frozen in (model.resnet.embedder, *model.resnet.encoder.stages[:3]):
    frozen.requires_grad_(False).eval()
optimizer = torch.optim.AdamW([at for at in model.parameters() if at.requires_grad], fused=True)
# Already decoded and scaled. Their values do not change the time.
pictures = torch.randn(32, 3, size, size).to(memory_format=torch.channels_last)
labels = torch.randint(10, (32,))
for step in range(last):
    if step == first:
        began = time.perf_counter()
    with torch.autocast("cpu", enabled=precision != "float32"):
        loss = model(pictures, labels=labels).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print(32 * (last - first) / (time.perf_counter() - began))
