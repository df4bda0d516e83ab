// One sweep: where it stands, its winner, its trials and their pictures.

import { get } from "../../lib/api.js";
import { h, render } from "../../lib/dom.js";
import { fullSentence } from "../../lib/format.js";
import { isFinished, nameOf } from "../../lib/jobs.js";
import { persist, poll } from "../../lib/live.js";
import { setTitle } from "../../lib/route.js";
import { leaderboard } from "../../lib/sweeps.js";
import { failInto, notice, warningList } from "../../ui/states.js";
import { Curves } from "./curves.js";
import { heading, standing } from "./header.js";
import { Leaderboard } from "./leaderboard.js";
import { parallelCoordinates, scoreByParam } from "./plots.js";
import { Winner } from "./winner.js";

export async function show(root, { signal, id }) {
  const [top, plots] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const [board, curves, winner] = [new Leaderboard(), new Curves(signal), new Winner()];
  let plotted = null;

  async function take(sweep, visit = signal) {
    const ranked = leaderboard(sweep);
    setTitle(nameOf(sweep));
    render(
      top,
      heading(sweep, take),
      sweep.error && notice("bad", sweep.error.message),
      sweep.status_message && notice("info", fullSentence(sweep.status_message)),
      standing(sweep),
      warningList(sweep.warnings),
    );
    board.show(sweep, ranked);
    const scores = ranked.map((trial) => `${trial.number} ${trial.score} ${trial.state}`).join();
    if (scores !== plotted) {
      const scored = ranked.filter((trial) => trial.score !== null);
      render(
        plots,
        scored.length > 0 && [scoreByParam(sweep, scored), parallelCoordinates(sweep, scored)],
      );
      plotted = scores;
    }
    await Promise.all([winner.show(sweep, visit), curves.show(sweep, ranked, visit)]);
    return isFinished(sweep) ? 5 : 2;
  }

  const refresh = async (visit) => take(await get(`/sweeps/${id}`, {}, visit), visit);
  await persist(() => refresh(signal), signal);
  root.append(top, board.element, curves.element, plots, winner.element);
  poll(refresh, signal, failInto(root));
}
