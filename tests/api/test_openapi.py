import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from openapi_spec_validator import OpenAPIV31SpecValidator
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from service import protocol
from tests.support.installation import LANGUAGE_MODEL, PLANNED, histogram, spec
from tests.support.predictions import REPORT, PlayedPrediction, queue
from tests.support.reports import number_report
from tests.support.sweeps import PlayedSweep

NEED_A_WORKER = ("/jobs/plan", "/sweeps/plan", "/jobs/{job_id}/predict", "/jobs/{job_id}/inputs")
NEED_A_WORKER += ("/jobs/{job_id}/generate", "/v1/chat/completions")
CHECKS = [status_code_conformance, content_type_conformance, response_schema_conformance]


def test_the_document_is_valid_and_has_every_route(site):
    document = site.get("/openapi.json")
    OpenAPIV31SpecValidator(document).validate()
    served = {
        (rule.rule.replace("<path:", "<").replace("<", "{").replace(">", "}"), method.lower())
        for rule in site.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if not rule.endpoint.startswith("pages.")
    }
    assert {(path, method) for path, item in document["paths"].items() for method in item} == served


def finished_job(site):
    """With something in each of its parts. Its streams end, as a generated request needs."""
    attempt = site.start(name="full", labels={"a": "b"})
    attempt.report(PLANNED, "a line\n", protocol.Histograms(step=1, histograms=[histogram("a")]))
    attempt.train(1, [1, float("nan")])
    attempt.save(2, best=(2, 0.5))
    attempt.finish(2, reports=[number_report(2)])
    return site.job(attempt.job_id)


@pytest.mark.slow
def test_generated_requests_get_no_500_and_no_reply_outside_the_document(site, monkeypatch):
    monkeypatch.setattr("service.jobs.live_predictions.RETRY_SECONDS", 0)
    # The routes of OpenAI know only language models.
    tuned = site.start(**LANGUAGE_MODEL)
    tuned.save(1)
    tuned.finish(1)
    job = finished_job(site)
    queue(site, job["id"])
    (played := PlayedPrediction(site)).save()
    site.client.post("/workers/worker_a/drain")
    file_id = job["spec"]["data"]["train"]
    real = {"job_id": job["id"], "file_id": file_id, "worker_id": "worker_a", "step": "best"}
    real["webhook_id"] = site.client.post("/webhooks", json={"url": "http://127.0.0.1:9"}).json[
        "id"
    ]
    real["prediction_id"] = played.finish(REPORT)
    real["name"] = tuned.job_id
    real["sweep_id"] = PlayedSweep(site, trials=2).run()["id"]

    def from_this_machine(environ, start_response):
        return site.app(environ | {"REMOTE_ADDR": "127.0.0.1"}, start_response)

    schema = schemathesis.openapi.from_wsgi("/openapi.json", from_this_machine)
    operations = [result.ok() for result in schema.get_all_operations()]
    succeeded = set()

    def check(case):
        response = case.call()
        is_unserved = response.status_code == 503 and case.operation.path in NEED_A_WORKER
        case.validate_response(response, checks=CHECKS + [not_a_server_error] * (not is_unserved))
        if response.status_code < 300:
            succeeded.add(case.operation.label)

    check(schema["/jobs"]["POST"].Case(body=spec(file_id), media_type="application/json"))
    site.steer(site.get("/jobs")["data"][0]["id"], "cancel")
    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        known = {each.name: real[each.name] for each in operation.path_parameters}
        if operation.path.startswith("/v1/") and "job_id" in known:
            known["job_id"] = tuned.job_id
        forms = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

        @settings(
            max_examples=12,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(forms), st.sampled_from([known, known, None]))
        def try_operation(case, path_parameters):
            case.path_parameters = path_parameters or case.path_parameters
            check(case)

        try_operation()
    reading = {each.label for each in operations if each.method.upper() == "GET"}
    reading.remove("GET /jobs/{job_id}/inputs")
    assert reading - succeeded <= {"GET /stream"}
