// Numbers and times, as people read them.

export const NONE = "–";
const compactly = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value) => value.toLocaleString("en");
export const compact = (value) => compactly.format(value);
export const plural = (many, noun) => `${count(many)} ${noun}${many === 1 ? "" : "s"}`;

/** A text that begins with the name of a file, a field or a metric keeps its spelling. */
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z'-]*(?:[.,;]?(?: |$)))/, (letter) => letter.toUpperCase());
export const fullSentence = (text) => sentence(text).replace(/(?<![.?!])$/, ".");

/** Takes the API's "NaN" and "Infinity" too. */
export function number(given, digits = 4) {
  if (given === null || given === undefined) return NONE;
  const value = Number(given);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e6)) {
    return Number(value.toPrecision(digits)).toExponential().replace("e+", "e");
  }
  return size >= 10 ** digits
    ? count(Math.round(value))
    : String(Number(value.toPrecision(digits)));
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  const value = size / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const [days, hours] = [Math.floor(whole / 86400), Math.floor(whole / 3600) % 24];
  const minutes = Math.floor(whole / 60) % 60;
  if (days) return `${days}d ${hours}h`;
  if (hours) return `${hours}h ${minutes}m`;
  return minutes ? `${minutes}m ${whole % 60}s` : `${whole}s`;
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** Enough digits to tell the values apart. */
export function digitsFor(values) {
  const differ = (digits) =>
    new Set(values.map((each) => number(each, digits))).size === values.length;
  return [3, 5].find(differ) ?? 8;
}
