// Building and updating elements. Strings only ever become text nodes, so no name can turn into markup.

/** `el("a.link.quiet", {href}, "text", child)`. The attributes may be left out; `onx` adds a listener. */
export function el(spec, ...rest) {
  return build((tag) => document.createElement(tag), spec, rest);
}

export function svg(spec, ...rest) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, rest);
}

function build(create, spec, rest) {
  const [tag, ...classes] = spec.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else setAttribute(node, name, value);
  }
  fill(node, ...rest);
  return node;
}

/** Replace a node's children, leaving out the empty ones that `condition && child` gives. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

// The next two write only what changed, which spares layout and keeps the user's text selection.

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setAttribute(node, name, value) {
  if (value === false || value == null) return node.removeAttribute(name);
  const text = value === true ? "" : String(value);
  if (node.getAttribute(name) !== text) node.setAttribute(name, text);
}

/** Give `draw(data)`, which refills `node` only when the data differs, so that focus and clicks survive. */
export function whenChanged(node, render) {
  let drawn;
  return (data) => {
    const key = JSON.stringify(data);
    if (key !== drawn) fill(node, render(data));
    drawn = key;
  };
}

/** Give `show(items)`, which keeps one `create(item) -> {node, update, destroy?}` per key, in order. */
export function keyedList(parent, keyOf, create) {
  let rows = new Map();
  return (items) => {
    const kept = new Map(items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? create(item)]));
    for (const [key, row] of rows) {
      if (kept.has(key)) continue;
      row.node.remove();
      row.destroy?.();
    }
    rows = kept;
    const focused = document.activeElement;
    let next = parent.firstChild;
    for (const item of items) {
      const { node, update } = rows.get(keyOf(item));
      update(item);
      if (node === next?.nextSibling) next = node; // one row sank: move it later, not all the others now
      if (node === next) next = node.nextSibling;
      else parent.insertBefore(node, next);
    }
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true }); // moving drops focus
  };
}
