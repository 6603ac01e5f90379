// Ages that go on growing between replies, so that nothing says "just now" once the service is gone.

import { el, setText } from "./dom.js";
import { age } from "./format.js";

const redraws = new WeakMap();

setInterval(() => document.querySelectorAll(".age").forEach((node) => redraws.get(node)()), 1000);

/** `set(time, now, receivedAt)` takes the service's `now`, and `Date.now()` of when its reply came. */
export function liveAge() {
  const node = el("span.age");
  let draw = () => {};
  redraws.set(node, () => draw());
  function set(time, now, receivedAt = Date.now()) {
    draw = () => setText(node, age(time, Date.parse(now) + Date.now() - receivedAt));
    draw();
  }
  return { node, set };
}
