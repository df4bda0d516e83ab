"""Reporting the norm of each variable, of its gradient and of its update."""

import numpy as np

from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.runner.blocks import BlockRunner


class VariableNorms(Callback):
    def __init__(self, run: RunState, runner: BlockRunner) -> None:
        super().__init__(run, intervals=[run.spec.summaries.variables_every_steps])
        self._op = runner.op

    def needs_norms(self, step: int) -> bool:
        run = self.run
        may_stop = run.spec.evaluation.patience and step % run.steps_between_evaluations == 0
        return any(self.intervals) and bool(
            self.is_due(step) or step == run.total_steps or may_stop
        )

    def after_block(self, block: StepBlock) -> None:
        if not (block.norms and (self.is_due(self.run.step) or self.run.is_finished)):
            return
        (sizes, updates), names = block.norms, [weight.name for weight in self._op.weights]
        block.gradient_norms = dict(zip(names, block.results.grad_norms[-1].tolist(), strict=True))
        values = {
            "var_norm": float(np.linalg.norm(list(sizes.values()))),
            **{f"var_norm/{name}": size for name, size in sizes.items()},
            **{f"grad_norm/{name}": size for name, size in block.gradient_norms.items()},
            **{f"update_ratio/{name}": updates[name] / (sizes[name] or 1) for name in names},
        }
        self.run.report.values(self.run.step, values)
