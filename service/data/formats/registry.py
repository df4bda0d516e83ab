"""The table of file formats."""

from service.data.formats import (
    delimited,
    json_lines,
    models,
    npz,
    parquet,
    picture_archives,
    squad,
    text,
    tfrecord,
    xlsx,
)
from service.data.formats.base import Format

# A file has the first format that recognises it. Binary formats are asked before text formats.
FORMATS: dict[str, Format] = {
    "tfrecord": tfrecord.TfRecord(),
    "safetensors": models.Safetensors(),
    "parquet": parquet.Parquet(),
    "keras": models.KerasModel(),
    "npz": npz.Npz(),
    "xlsx": xlsx.Workbook(),
    "images": picture_archives.PictureArchive(
        [json_lines.JsonLines(), delimited.Csv(), delimited.Tsv()]
    ),
    "squad": squad.Squad(),
    "jsonl": json_lines.JsonLines(),
    "csv": delimited.Csv(),
    "tsv": delimited.Tsv(),
    "text": text.PlainText(),
}
