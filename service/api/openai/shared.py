"""OpenAI's conventions: their errors, their lists, and null for what is left out."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from flask import Response, request
from pydantic import BaseModel, Field, model_validator

from service import strict_json
from service.api.openapi import Resource
from service.api.problems import MEDIA_TYPE
from service.api.shared import Query, reply
from service.specs.base import Section

Item = TypeVar("Item", bound=BaseModel)

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ErrorDetails(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None = None


class OpenAiError(BaseModel):
    error: ErrorDetails


blueprint = Resource("openai", __name__, problem=OpenAiError)


class Body(Section):
    media_types: ClassVar[tuple[str, ...]] = ("application/json",)

    @model_validator(mode="before")
    @classmethod
    def _leave_out_nulls(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class ListQuery(Query):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 20
    after: str | None = None


class Listed(BaseModel, Generic[Item]):
    object: Literal["list"] = "list"
    data: list[Item]
    has_more: bool


def listed(items: Sequence[BaseModel], limit: int) -> Response:
    """Takes up to `limit` + 1 items."""
    return reply({"object": "list", "data": list(items[:limit]), "has_more": len(items) > limit})


def error_of(problem: Response) -> OpenAiError:
    status, body = problem.status_code, problem.get_json()
    kind = "server_error" if status >= 500 else _ERROR_TYPES.get(status, "invalid_request_error")
    param = next((each["field"] for each in body.get("errors", ())), None)
    code = {401: "invalid_api_key", 404: "not_found"}.get(status)
    return OpenAiError(
        error=ErrorDetails(message=body["detail"], type=kind, param=param, code=code)
    )


def in_their_form(response: Response) -> Response:
    """Of any problem under `/v1`, also one that no route of it has raised."""
    if response.mimetype != MEDIA_TYPE or not request.path.startswith("/v1/"):
        return response
    response.set_data(strict_json.dumps(error_of(response)) + b"\n")
    response.mimetype = "application/json"
    if response.status_code == 422:
        response.status_code = 400
    # Their client repeats a request without a key, and a create that failed may have happened.
    is_create = request.endpoint in ("openai.create_fine_tuning_job", "openai.create_openai_file")
    if response.status_code == 409 or (is_create and response.status_code >= 500):
        response.headers["x-should-retry"] = "false"
    return response
