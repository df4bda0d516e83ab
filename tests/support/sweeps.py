"""A sweep whose trials the test plays. Its scheduler and its routes are real."""

import math

from service import protocol
from service.models import Job
from service.sweeps.scheduler import Scheduler
from tests.support.installation import body_of, spec

RATE, STEPS = "schedule.learning_rate", 100


def sweep_spec(**fields):
    job = spec(train={"steps": STEPS}, evaluation={"metric": "accuracy"})
    return {"name": "tune", "job": job, "search": {RATE: {"log": [1e-4, 1]}}, "trials": 9, **fields}


def accuracy(trial, step):
    """Best at a rate of 0.01, and better as it goes on."""
    return 1 / (1 + abs(math.log10(trial["schedule"]["learning_rate"]) + 2) + 10 / step)


def outcome(sweep):
    """All that must not depend on the fleet."""
    told = ("number", "params", "state", "step", "score", "rungs")
    best = sweep["best"] and sweep["best"] | {"job": None}
    return [{name: trial[name] for name in told} for trial in sweep["trials"]], best


class PlayedSweep:
    """`score` takes a trial's spec and a step. It gives an accuracy, or the code of a failure."""

    def __init__(self, site, score=accuracy, sweep_id=None, **fields):
        self._site, self._score, self._scheduler = site, score, Scheduler(site.context, 1)
        self.id = sweep_id or body_of(site.post(sweep_spec(**fields), path="/sweeps"), 201)["id"]
        self.url = f"/sweeps/{self.id}"

    def advance(self):
        while self._scheduler.advance_all():
            pass

    def view(self):
        self.advance()
        return self._site.get(self.url)

    def steer(self, action):
        return body_of(self._site.client.post(f"{self.url}/{action}"))

    def claim(self):
        self.advance()
        return self._site.claim()

    def run(self, trials=math.inf):
        """One trial at a time, until none is queued."""
        while trials and (attempt := self.claim()):
            self.play(attempt)
            trials -= 1
        return self.view()

    def play(self, attempt):
        with self._site.database.read() as session:
            job = session.get_one(Job, attempt.job_id)
            own, pause_at = job.spec, job.pause_at
            rungs = [each["step"] for each in job.rungs if "score" not in each]
        for step in [*(each for each in rungs if each < STEPS), STEPS]:
            if isinstance(score := self._score(own, step), str):
                attempt.fail(score, f"It is {score}.")
                break
            attempt.train(step, [1 - score])
            attempt.save(step, best=(step, score), scores={"eval/loss": 1 - score})
            if step == STEPS:
                attempt.finish(step)
                break
            attempt.report(protocol.RungScored(step=step, score=score, loss=1 - score))
            if step == pause_at:
                attempt.stop()
                break
