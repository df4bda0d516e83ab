// Calls to the public API.

import { signOut, token } from "./token.js";

const UNREACHABLE = "The service does not answer.";

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, problem) {
    super(problem?.detail ?? (status ? `The service answered ${status}.` : UNREACHABLE));
    this.status = status;
    this.faults = problem?.errors ?? [];
  }

  get isPassing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export function url(path, query = {}) {
  const parameters = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) parameters.append(name, value);
  }
  return parameters.size ? `${path}${path.includes("?") ? "&" : "?"}${parameters}` : path;
}

const authorization = (secret = token()) => (secret ? { Authorization: `Bearer ${secret}` } : {});

function refusal(status, text) {
  if (status === 401) signOut(token() && "Your token is no longer valid.");
  try {
    return new ApiError(status, JSON.parse(text));
  } catch {
    return new ApiError(status);
  }
}

async function reaching(promise) {
  try {
    return await promise;
  } catch (error) {
    throw error instanceof TypeError ? new ApiError(0) : error;
  }
}

/** `body` is the text of a document, or a value to send as JSON. Gives the response. */
export async function request(method, path, { query, body, headers, signal } = {}) {
  const response = await reaching(
    fetch(url(path, query), {
      method,
      signal,
      cache: "no-store",
      headers: { ...authorization(), ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    }),
  );
  if (!response.ok) throw refusal(response.status, await reaching(response.text()));
  return response;
}

export async function send(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : reaching(response.json());
}

export const get = (path, query, signal) => send("GET", path, { query, signal });

/** The items of a list, page after page, until there are `most` or more. */
export async function getAll(path, query, signal, { most = 1000, idOf = (item) => item.id } = {}) {
  const items = [];
  for (let hasMore = true; hasMore && items.length < most;) {
    const after = items.length ? idOf(items.at(-1)) : query.after;
    const page = await get(path, { ...query, limit: Math.min(most, 1000), after }, signal);
    items.push(...page.data);
    hasMore = page.has_more;
  }
  return items;
}

/** The text of a reply, piece by piece as it comes. */
export async function* streamText(method, path, options) {
  const { body } = await request(method, path, options);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let piece; !(piece = await reaching(reader.read())).done;) yield piece.value;
}

/** With the same key, a request that is repeated after a lost answer makes nothing twice. */
export const idempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export async function isAccepted(secret) {
  const response = await reaching(fetch("/jobs?limit=1", { headers: authorization(secret) }));
  if (response.ok || response.status === 401) return response.ok;
  throw refusal(response.status, await response.text());
}

/** For what cannot carry a header. A ticket soon expires, so ask for each when it is needed. */
export async function ticketed(path, query, signal) {
  const ticket = token() ? (await send("POST", "/tickets", { signal })).ticket : null;
  return url(path, { ...query, ticket });
}

/** Not with `fetch`, which does not tell an upload's progress. */
export function upload(file, fields, onProgress, signal, path = "/files") {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", path);
    for (const header of Object.entries(authorization())) call.setRequestHeader(...header);
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onload = () =>
      call.status === 201
        ? resolve(JSON.parse(call.responseText))
        : reject(refusal(call.status, call.responseText));
    call.onerror = () => reject(new ApiError(0));
    call.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => call.abort());
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) form.append(name, value);
    form.append("file", file);
    call.send(form);
  });
}
