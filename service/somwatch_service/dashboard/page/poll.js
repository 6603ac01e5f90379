// Keeping the page fresh: each task runs again and again, one run at a time, whatever fails.

import { ApiError } from "./api.js";

const RETRY_MS = 1000;
const wakers = new Set();

/** Run every task now, as after an action. */
export function refresh() {
  for (const wake of wakers) wake();
}

// Browsers slow the timers of a hidden tab.
document.addEventListener("visibilitychange", refresh);

/** Run `task` until `signal` aborts, and give `report` each run's error, or null. */
export async function poll(task, { everyMs, report, signal }) {
  let wake;
  const waker = () => wake();
  wakers.add(waker);
  while (!signal?.aborted) {
    // Made before the run, so that a refresh asked for during it is not lost.
    const woken = new Promise((resolve) => (wake = resolve));
    let failure = null;
    try {
      await task();
    } catch (error) {
      if (!(error instanceof ApiError)) reportError(error);
      failure = error;
    }
    if (signal?.aborted) break;
    report(failure);
    const timer = setTimeout(wake, failure ? RETRY_MS : everyMs);
    await woken;
    clearTimeout(timer);
  }
  wakers.delete(waker);
}
