"""Pretrained models that read pictures."""
