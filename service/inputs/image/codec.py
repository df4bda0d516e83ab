"""Decoding each picture once, into the cache."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from service.data.codec import Chunk, Codec, DataContext, Decode, Statistics, counted
from service.data.examples import Arrays
from service.data.files import InvalidData
from service.data.formats.batches import quoted
from service.data.framing import Framing, PixelScale
from service.data.parent import Parent
from service.data.records import BLOB, PATH, ROW, Records, Rows, Store
from service.data.workspace import Splits, Stores
from service.inputs.image.decoding import Decoder
from service.inputs.image.scales import SCALES
from service.specs.data import Augmentation

PIXELS = "pixels"
MAX_DAMAGED_SHARE = 0.05
ALWAYS_ALLOWED_DAMAGED = 2
_MAX_NAMED = 10
_PICTURES_AT_ONCE = 64
_DAMAGED = "damaged"
_NAMED = "damaged: "
_BLANK = "blank"
_LEAST_CONTRAST = 17


@dataclass(frozen=True)
class ImageInputs:
    column: str
    framing: Framing
    scale: PixelScale | None
    """None until the user's own model has been seen."""
    augment: list[Augmentation] = field(default_factory=list)


class ImageCodec(Codec[ImageInputs]):
    def __init__(self, context: DataContext) -> None:
        assert context.find_processor
        data, processor = context.data, context.find_processor(context.data.image_size)
        self.columns = context.selection.features
        self.fields = [(PIXELS, BLOB, ()), (PATH, BLOB, ())]
        scale = SCALES[data.pixels] if data.pixels else processor.scale
        self._inputs = ImageInputs(self.columns[0].name, processor.framing, scale, data.augment)
        self._decoder = Decoder(processor.framing)

    @property
    def settings(self) -> list[Any]:
        return [*super().settings, asdict(self._inputs.framing)]

    def fill(self, chunk: Chunk) -> None:
        cells = chunk.cells[self._inputs.column]
        for start in range(0, len(cells), _PICTURES_AT_ONCE):
            self._fill(chunk, start, cells.slice(start, _PICTURES_AT_ONCE))

    def _fill(self, chunk: Chunk, start: int, cells: pa.Array) -> None:
        contents, paths = (each.to_pylist() for each in cells.flatten())
        blobs, counts = [], chunk.writer.counts
        for at, (pixels, path) in enumerate(
            zip(self._decoder(contents), paths, strict=True), start
        ):
            blobs.append(b"" if isinstance(pixels, str) else pixels.tobytes())
            if isinstance(pixels, str):
                chunk.is_kept[at] = False
                counts[_DAMAGED] += 1
                if counts[_DAMAGED] <= _MAX_NAMED:
                    counts[f"{_NAMED}{_name(path, chunk.records[ROW][at])} {pixels}"] += 1
            elif np.ptp(pixels) < _LEAST_CONTRAST:
                counts[_BLANK] += 1
        records = chunk.records[start : start + len(cells)]
        records[PIXELS] = chunk.writer.store(blobs)
        records[PATH] = chunk.writer.store([(path or "").encode() for path in paths])

    def parsing_warnings(self, stores: Stores) -> list[str]:
        warnings = [_damage_warning(store) for store in stores.present if store.count(_DAMAGED)]
        if blank := sum(store.count(_BLANK) for store in stores.present):
            warnings.append(
                f"found almost no contrast in {counted(blank, 'picture')}; of 16 bits only the "
                "upper 8 are read, and what is transparent becomes white"
            )
        return warnings

    def overlap_warnings(self, splits: Splits) -> list[str]:
        def digests(rows: Rows) -> Any:
            return rows.gather(lambda records: records[PIXELS]["digest"])

        (_, train), *others = splits.present.items()
        trained, warnings = digests(train), []
        for split, rows in others:
            held_out = digests(rows)
            if len(shared := np.flatnonzero(np.isin(held_out, trained))):
                twin = np.flatnonzero(trained == held_out[shared[0]])
                one, other = (
                    _name(origin.path, origin.row)
                    for each, at in ((rows, shared), (train, twin))
                    for origin in each.store.origins(each.places(at[:1]))
                )
                warnings.append(
                    f"{len(shared):,} of {len(rows):,} {split} pictures are also in the training "
                    f"data, which flatters the {split} metrics: {one} is the same as {other}"
                )
        return warnings

    def describe(self, statistics: Statistics) -> ImageInputs:
        return self._inputs

    def inherit(self, own: ImageInputs, parent: Parent, rows: int) -> tuple[ImageInputs, list[str]]:
        if not isinstance(old := parent.inputs, ImageInputs):
            return own, []
        kept, warnings = replace(own, scale=own.scale or old.scale), []
        if old.framing != own.framing:
            size = f"{old.framing.width} by {old.framing.height}"
            warnings.append(f"init.job learnt from pictures of another size or crop ({size})")
        if old.scale and kept.scale != old.scale:
            warnings.append(f"init.job learnt from pixels in another range ({old.scale.name})")
        return kept, warnings

    def decoder(self, description: ImageInputs) -> Decode:
        shape = (-1, description.framing.height, description.framing.width, 3)

        def decode(store: Store, records: Records) -> Arrays:
            joined = b"".join(store.blobs(records[PIXELS]))
            return {PIXELS: np.frombuffer(joined, np.uint8).reshape(shape)}

        return decode


def _name(path: str | None, row: int) -> str:
    return quoted(path, 200) if path else f"row {row} (from 0)"


def _damage_warning(store: Store) -> str:
    damaged = store.count(_DAMAGED)
    names = [
        f"{key.removeprefix(_NAMED)} in {part.name}" if len(store.parts) > 1 else key[len(_NAMED) :]
        for part in store.parts
        for key in part.counts
        if key.startswith(_NAMED)
    ][:_MAX_NAMED]
    files = store.parts[0].name if len(store.parts) == 1 else counted(len(store.parts), "file")
    named = "; ".join(names) + "; and more" * (damaged > len(names))
    total = damaged + len(store)
    if damaged == total or damaged > max(ALWAYS_ALLOWED_DAMAGED, MAX_DAMAGED_SHARE * total):
        raise InvalidData(
            f"{files}: {damaged:,} of {counted(total, 'picture')} cannot be read, which is more "
            f"than {MAX_DAMAGED_SHARE:.0%}: {named}"
        )
    return f"left out {counted(damaged, 'picture')} of {files}: {named}"
