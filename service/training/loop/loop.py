"""The outer loop: blocks of steps, with callbacks between them."""

import time
from collections.abc import Sequence

import numpy as np

from service.training.loop.callback import Callback, StepBlock
from service.training.loop.health import account
from service.training.loop.state import RunState
from service.training.progress import Diverged
from service.training.runner.blocks import BlockRunner
from service.training.step.train_op import StepResult


def train(run: RunState, runner: BlockRunner, callbacks: Sequence[Callback]) -> bool:
    """Trains to the end and returns True, or to a stop. Raises `Diverged`."""
    for callback in callbacks:
        callback.on_start()
    try:
        while not run.is_finished:
            try:
                if (is_stopped := run.must_stop) or not run.link.is_permitted:
                    for callback in callbacks:
                        callback.on_pause()
                    if is_stopped:
                        return False
                    run.link.wait_for_permit()
                else:
                    _run_block(run, runner, callbacks)
            except Diverged as divergence:
                for callback in callbacks:
                    callback.on_divergence(divergence)
        return True
    finally:
        for callback in callbacks:
            callback.on_end()


def _run_block(run: RunState, runner: BlockRunner, callbacks: Sequence[Callback]) -> None:
    first = run.step + 1
    run.steering.begin_pending(first)
    boundaries = [step for callback in callbacks for step in callback.boundaries(run.step)]
    count = min(
        min(run.total_steps, run.pause_at, *boundaries) - run.step,
        runner.longest_from(first),
        run.pace.block_steps,
        *run.steering.steps_until_changes(first),
    )
    for callback in callbacks:
        callback.before_block(first)
    rates, began = run.rates_for(np.arange(first, first + count)), time.monotonic()
    if any(callback.needs_norms(first + count - 1) for callback in callbacks):
        results, norms = runner.run_and_measure(first, rates, run.steering.clip_at(first))
    else:
        results, norms = runner.run(first, rates, run.steering.clip_at(first)), None
    seconds = time.monotonic() - began
    count, reached_limit = account(run.progress, results, rates, run.spec.guard)
    run.pace.observe(count, seconds)
    results = StepResult(*(column[:count] for column in results))
    block = StepBlock(first, rates[:count], results, seconds, reached_limit, norms)
    for callback in callbacks:
        callback.after_block(block)
