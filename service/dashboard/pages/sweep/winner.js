// The spec of a sweep's best trial, beside the sweep's own.

import { get } from "../../lib/api.js";
import { h, render } from "../../lib/dom.js";
import { toYaml } from "../../lib/yaml.js";
import { codeBlock } from "../../ui/copying.js";
import { card, muted } from "../../ui/parts.js";

export class Winner {
  element = h("div", { class: "halves" });
  #job = null;

  async show({ best, spec }, visit) {
    if (best?.job && best.job !== this.#job?.id)
      this.#job = await get(`/jobs/${best.job}`, {}, visit);
    const block = (value) => codeBlock(toYaml(value), "the YAML");
    render(
      this.element,
      best?.job &&
        card("The winner's spec", muted(`trial ${best.number}`), block(this.#job.submitted_spec)),
      card("The sweep's spec", null, block(spec)),
    );
  }
}
