// Calls to the service's REST routes, with the user's token.

import { el } from "./dom.js";

const TOKEN = "somwatch.token";
const READ_TIMEOUT_MS = 5000; // a hung service must show as a lost one
export const LONG_TIMEOUT_MS = 600_000; // teaching and comparing replay the known events

/** A refusal or failure. `status` is 0 when no answer came. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export const tokenRemembered = () => localStorage.getItem(TOKEN) !== null;

/** Keep a token for this tab, or for this browser with `remember`. An empty one signs out. */
export function keepToken(value, remember) {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  if (value) (remember ? localStorage : sessionStorage).setItem(TOKEN, value);
}

/** A template tag that escapes each value as one segment of a path. */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** "?a=1&b=2&b=3" for `{a: 1, b: [2, 3], c: ""}`. */
export function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text && `?${text}`;
}

async function request(route, { query, timeout = READ_TIMEOUT_MS, bearer = token(), as = "json", ...init }) {
  const headers = { ...init.headers, ...(bearer && { Authorization: `Bearer ${bearer}` }) };
  let response;
  try {
    // Relative, so that the page also works under a proxy's path prefix.
    const options = { ...init, headers, cache: "no-store", signal: AbortSignal.timeout(timeout) };
    response = await fetch(`v1/${route}${queryString(query)}`, options);
    if (response.ok) return await response[as]();
  } catch {
    throw new ApiError(0, "somwatch is not answering.");
  }
  const { detail } = await response.json().catch(() => ({})); // a proxy's error page is not JSON
  throw new ApiError(response.status, detail ?? `The service answered with status ${response.status}.`);
}

export const get = (route, query, options) => request(route, { query, ...options });

export function post(route, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(route, { method: "POST", headers, body: JSON.stringify(body), ...options });
}

export const put = (route, body, query) => post(route, body, { method: "PUT", query, as: "text" });

export function remove(route, query) {
  return request(route, { method: "DELETE", query, as: "text", timeout: LONG_TIMEOUT_MS });
}

export function upload(route, file, query, method = "POST") {
  const headers = { "Content-Type": "application/octet-stream" };
  return request(route, { method, headers, body: file, query, timeout: LONG_TIMEOUT_MS });
}

/** A reply under an address of the browser's own. A plain link could not carry the token. */
async function localCopy(route, query) {
  return URL.createObjectURL(await request(route, { query, as: "blob", timeout: LONG_TIMEOUT_MS }));
}

/** Show a reply in a new tab, which is opened at once, while the browser still allows it for the click. */
export async function openInTab(route, query) {
  const tab = window.open();
  if (!tab) throw new ApiError(0, "The browser did not allow a new tab.");
  tab.document.title = tab.document.body.textContent = "Working…";
  try {
    tab.location.replace(await localCopy(route, query)); // never revoked, so that the tab can be reloaded
  } catch (error) {
    tab.close();
    throw error;
  }
}

export async function download(route, query, filename) {
  const href = await localCopy(route, query);
  el("a", { href, download: filename }).click();
  URL.revokeObjectURL(href);
}

/** The query for a CSV that Excel opens. Where a comma is the decimal mark, it splits cells at semicolons. */
export function forExcel() {
  const delimiter = (0.5).toLocaleString(navigator.language).includes(",") ? ";" : ",";
  return { excel: true, zone: Intl.DateTimeFormat().resolvedOptions().timeZone, delimiter };
}
