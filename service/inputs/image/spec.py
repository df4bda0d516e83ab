from service.data.column_types import JobColumn
from service.data.columns import ColumnFinder, described
from service.data.files import Column
from service.inputs.spec import InputSpec
from service.specs.data import IMAGE_FIELDS, Data
from service.specs.faults import NO_EFFECT

_OF_OTHER_INPUTS = (
    "text",
    "max_length",
    "group_by_length",
    "features",
    "inputs",
    "exclude",
    "scale",
)


class ImageSpec(InputSpec):
    name = "image"
    gives = "pixels"
    fields = IMAGE_FIELDS
    codec = "service.inputs.image.codec:ImageCodec"
    implementation = "service.inputs.image.input:ImageInput"

    def select(
        self, finder: ColumnFinder, data: Data, target: Column | None, keeps_arrays: bool
    ) -> list[JobColumn] | None:
        if not (data.image or _is_implied(finder, data, target, keeps_arrays)):
            for field in data.changed("image_size", "augment", "pixels"):
                finder.refuse(field, f"{NO_EFFECT} unless data.image names a column of pictures")
            return None
        for field in data.changed(*_OF_OTHER_INPUTS):
            finder.refuse(field, f"{NO_EFFECT} on pictures")
        if data.pixels and not keeps_arrays:
            finder.refuse("pixels", f"{NO_EFFECT}: a pretrained model's own processor says that")
        if not data.image and len(finder.pictures) > 1:
            finder.require("image", "the column of pictures that the model reads")
        column = finder.find("image", data.image or finder.pictures[0])
        # Without profiles, only the names of the columns are known yet.
        if column and column.type != "image" and finder.train[0][1].profiles:
            advice = "paths count only in an archive or a folder that also holds the pictures"
            finder.refuse("image", f'"{column.name}" holds {described(column)}; {advice}')
        return [column] if column else []


def _is_implied(finder: ColumnFinder, data: Data, target: Column | None, is_own: bool) -> bool:
    """A model of the user's own may just as well be meant for a table's other columns."""
    if not finder.pictures or data.text or data.features or data.inputs:
        return False
    others = finder.columns.keys() - {*finder.pictures, *finder.unused, target and target.name}
    return not (is_own and others) or finder.train[0][1].format == "images"
