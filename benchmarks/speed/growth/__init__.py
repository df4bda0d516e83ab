"""Trainop against itself, as its histories, jobs and streams grow."""

from benchmarks.speed.growth.history import long_history
from benchmarks.speed.growth.jobs import many_jobs
from benchmarks.speed.growth.memory import jobs_in_a_row
from benchmarks.speed.growth.requests import large_requests
from benchmarks.speed.growth.streams import many_streams
from benchmarks.speed.growth.sweeps import many_trials

GROUPS = {
    "history": long_history,
    "jobs": many_jobs,
    "requests": large_requests,
    "streams": many_streams,
    "trials": many_trials,
    "jobs-in-a-row": jobs_in_a_row,
}
