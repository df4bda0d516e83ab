// An example call of each operation, with the ids of this installation where it has some.

import { get, url } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { curl, quote } from "../../lib/curl.js";

const WITH_DATA = ["-F spec=@job.yaml", "-F file=@train.csv"];
const WITH_SWEEP = ["-F spec=@sweep.yaml", "-F file=@train.csv"];
// Without --fail, curl would save an error as the file.
export const SAVED = ["--fail", "-O", "-J"];
const HELLO = [{ role: "user", content: "Hello" }];
const body = (value) => ["-d", quote(JSON.stringify(value))];

/** By method and path. Others need nothing more than their URL. */
const PARTICULARS = {
  "post /jobs": { options: WITH_DATA },
  "post /jobs/plan": { options: WITH_DATA },
  "post /sweeps": { options: WITH_SWEEP },
  "post /sweeps/plan": { options: WITH_SWEEP },
  "patch /sweeps/{sweep_id}": { options: body({ trials: 50 }) },
  "post /files": { options: ["-F file=@train.csv"] },
  "get /jobs": { query: { sort: "best", limit: 1 } },
  "get /files": { query: { limit: 1 } },
  "patch /jobs/{job_id}": { options: body({ learning_rate_scale: 0.5, clip: { global_norm: 1 } }) },
  "get /jobs/{job_id}/metrics": { query: { names: "loss", max_points: 6 } },
  "get /jobs/{job_id}/events": { query: { sort: "newest", limit: 2 } },
  "get /jobs/{job_id}/histograms": { query: { limit: 1 } },
  "get /jobs/{job_id}/stream": { options: ["-N"] },
  "get /jobs/{job_id}/checkpoints/{step}/weights": { options: SAVED },
  "get /jobs/{job_id}/export": { options: SAVED },
  "get /jobs/{job_id}/tensorboard": { options: SAVED },
  "post /jobs/{job_id}/exports": { options: body({ checkpoint: "latest" }) },
  "post /jobs/{job_id}/predict": { options: body({ rows: [{ COLUMN: "VALUE" }] }) },
  "post /jobs/{job_id}/predictions": { options: ["-F file=@new.csv"] },
  "get /predictions/{prediction_id}/rows": { options: SAVED },
  "post /jobs/{job_id}/generate": { options: body({ messages: HELLO }) },
  "post /v1/files": { options: ["-F purpose=fine-tune", "-F file=@chats.jsonl"] },
  "post /v1/fine_tuning/jobs": { options: body({ model: "MODEL", training_file: "FILE_ID" }) },
  "post /v1/chat/completions": { options: body({ model: "JOB_ID", messages: HELLO }) },
  "post /webhooks": { options: body({ url: "URL", events: ["job.succeeded", "job.failed"] }) },
  "post /prune": { options: body({ older_than: "30d", dry_run: true }) },
  "get /stream": { options: ["-N"], query: { jobs: "{job_id}" } },
};

export const SPEC = `task: classification
model: {type: mlp}
data: {train: train.csv, target: species}
schedule: {type: cosine, learning_rate: 3e-3, warmup: {steps: 20}}
clip: {global_norm: 1.0}
train: {steps: 200}
`;

export async function sampleIds(signal) {
  const newest = async (path, query) =>
    (await get(path, { limit: 1, ...query }, signal)).data[0]?.id;
  // Only a job that has succeeded has all that the examples ask for.
  const job_id = await newest("/jobs", { state: "succeeded" });
  const prediction_id = job_id && (await newest(`/jobs/${job_id}/predictions`));
  const webhook_id = hasRole("admin") && (await newest("/webhooks"));
  const [file_id, sweep_id] = await Promise.all([newest("/files"), newest("/sweeps")]);
  const name = await newest("/v1/models");
  return { name, job_id, prediction_id, webhook_id, file_id, sweep_id, step: "best" };
}

/** Only a call that reads gets real ids, so that pasting an example harms nothing. */
export function exampleOf(method, template, ids) {
  const { options = [], query = {} } = PARTICULARS[`${method} ${template}`] ?? {};
  const known = template.startsWith("/v1/") ? { ...ids, job_id: ids.name } : ids;
  const fill = (_, name) => (method === "get" && known[name]) || name.toUpperCase();
  const path = url(template, query).replace(/(?:\{|%7B)(\w+)(?:\}|%7D)/g, fill);
  const isImplied = method === "get" || (method === "post" && options.length > 0);
  return {
    path,
    command: curl(path, ...(isImplied ? [] : [`-X ${method.toUpperCase()}`]), ...options),
  };
}
