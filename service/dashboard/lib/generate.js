// Text from a language model, as it is written.

import { ApiError, streamText } from "./api.js";

/** Calls `onText` with all the text so far. Gives the last message, with the whole `text`. */
export async function generate(jobId, request, onText, signal) {
  const options = { body: { ...request, stream: true }, signal };
  let [text, rest] = ["", ""];
  for await (const piece of streamText("POST", `/jobs/${jobId}/generate`, options)) {
    const messages = (rest + piece).split("\n\n");
    rest = messages.pop();
    for (const message of messages) {
      const [, event, json] = message.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      const data = event && JSON.parse(json);
      if (event === "text") onText((text += data.text));
      if (event === "done") return { ...data, text };
      if (event === "error") throw new ApiError(data.status, data);
    }
  }
  throw new ApiError(0);
}
