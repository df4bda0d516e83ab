"""From a document with a `recipe` to one without."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from service.job_spec.recipes import easytransfer, gpt2, jack, lingvo, model_garden, triviaqa, xlnet
from service.job_spec.recipes.merging import ABSENT, merge, value_at
from service.job_spec.recipes.params import ROOT, Params
from service.job_spec.recipes.translation import Fields
from service.specs.base import Name, Section, faults_of
from service.specs.faults import Fault, choices_hint
from service.specs.run import NEEDS_A_LENGTH

MAX_UNUSED_KEYS_NAMED = 300

DIALECTS: dict[str, Callable[[Params], Fields]] = {
    "gpt2": gpt2.translate,
    "easytransfer": easytransfer.translate,
    "jack": jack.translate,
    "lingvo": lingvo.translate,
    "xlnet": xlnet.translate,
    "triviaqa": triviaqa.translate,
    "model_garden": model_garden.translate,
}


def _known(dialect: str) -> str:
    if dialect not in DIALECTS:
        raise ValueError(f'"{dialect}" is unknown; {choices_hint(dialect, DIALECTS, "dialects")}')
    return dialect


class Recipe(Section):
    dialect: Annotated[Name, AfterValidator(_known)]
    params: dict[Any, Any] | None = None
    """The settings as that trainer's users write them, or its whole config file."""


@dataclass(frozen=True)
class Expansion:
    written: Fields
    """The user's document, less its recipe."""
    fields: Fields
    """The same, with what the recipe adds."""
    made: Fields = field(default_factory=dict)
    """The recipe's translation, before the merge."""
    warnings: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def explain(self, faults: Iterable[Fault]) -> Iterator[Fault]:
        """The recipe's faults, then those found in `fields`, each at a path that was written."""
        yield from self.faults
        for path, message in faults:
            if self.faults and message == NEEDS_A_LENGTH:
                continue
            if not self._made_by_recipe(path, message):
                yield Fault(path, message)
            elif not self.faults:
                yield Fault(ROOT, f"give {path}, which {message}")

    def _made_by_recipe(self, path: str, message: str) -> bool:
        if message == "is required":
            # A faulty recipe may leave out what its section requires.
            return bool(self.faults) and path.partition(".")[0] in self.made
        made = value_at(self.made, path)
        is_kept = made is not ABSENT and value_at(self.fields, path) == made
        return is_kept and value_at(self.written, path) is ABSENT


def expand_recipe(document: Mapping[Any, Any]) -> Expansion:
    written = {key: value for key, value in document.items() if key != "recipe"}
    if document.get("recipe") is None:
        return Expansion(written, written)
    try:
        recipe = Recipe.model_validate(document["recipe"])
    except ValidationError as error:
        return Expansion(written, written, faults=faults_of(error, under="recipe"))
    params = Params(recipe.params or {}, written=written)
    params.refuse_includes()
    made = DIALECTS[recipe.dialect](params)
    fields = merge(made, written)
    kept = [text for at, text in params.quirks if value_at(fields, at) == value_at(made, at)]
    return Expansion(written, fields, made, kept + _unused_keys(params), params.faults)


def _unused_keys(params: Params) -> list[str]:
    warnings = list(islice(params.unused(), MAX_UNUSED_KEYS_NAMED + 1))
    if len(warnings) > MAX_UNUSED_KEYS_NAMED:
        warnings[-1] = f"More keys of {ROOT} were not used."
    return warnings
