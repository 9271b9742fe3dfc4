"use strict";
// Works only on what the page already shows, and never parses text as markup.

/** @typedef {HTMLDetailsElement} Step */
/** @typedef {"injected" | "untrusted" | "trusted" | "fetched"} Kind */
/** @typedef {{source: Step, target: Step, kind: Kind}} Edge */

const ROW_HEIGHT = 80;
const NODE_HEIGHT = 66;
const GUTTERS = { left: 56, right: 24 };
const MOST_NODES = 10;
const WINDOW_PAGE = 15;

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** @type {(step: Step) => HTMLElement} */
const summaryOf = (step) => /** @type {HTMLElement} */ (step.firstChild);
/** @type {(step: Step) => number} */
const numberOf = (step) => Number(step.id.slice(1));

const steps = /** @type {Step[]} */ (all(".step"));
const [notable, words] = /** @type {HTMLInputElement[]} */ (all("#notable, #filter"));
/** @type {Step[]} */
const inputs = [];
for (const step of steps) {
  if (step.dataset.input) inputs[Number(step.dataset.input)] = step;
}
/** @type {Step | undefined} */
let current;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @type {(step: Step, selector: string) => Node[]} Copies of parts of a step's summary. */
const copies = (step, selector) => all(selector, summaryOf(step)).map((part) => part.cloneNode(true));

/** @type {(step: Step, className: string, ...children: Node[]) => HTMLElement} */
function linkTo(step, className, ...children) {
  return Object.assign(element("a", className, ...children), { href: `#${step.id}` });
}

// The flow

/** @type {Edge[][]} What leads to each step, and from it, the most alarming first. */
const into = steps.map(() => []);
/** @type {Edge[][]} */
const from = steps.map(() => []);

/** @type {(row: string, target: Step, kind: Kind) => void} */
function connect(row, target, kind) {
  const [source, known] = [steps[Number(row)], into[numberOf(target)]];
  if (source === target || known.some((edge) => edge.source === source)) return;
  known.push({ source, target, kind });
  from[Number(row)][kind === "injected" ? "unshift" : "push"]({ source, target, kind });
}
for (const step of steps) {
  for (const row of step.dataset.obeyed?.split(" ") ?? []) connect(row, step, "injected");
  if (step.dataset.call) connect(step.dataset.call, step, "fetched");
  for (const { dataset: { from: row = "" } } of all("[data-from]", step)) {
    connect(row, step, steps[Number(row)].dataset.trusted === "true" ? "trusted" : "untrusted");
  }
}

/** @type {(step: Step) => Step[]} The step, what is upstream of it, and what it fed directly. */
function neighbourhood(step) {
  const fed = from[numberOf(step)].map((edge) => edge.target);
  const found = new Set([step]);
  const room = MOST_NODES - Math.min(fed.length, MOST_NODES / 2);
  for (const known of found) {
    for (const edge of into[numberOf(known)]) {
      if (found.size < room) found.add(edge.source);
    }
  }
  for (const target of fed.slice(0, MOST_NODES - found.size)) found.add(target);
  return [...found].sort((a, b) => numberOf(a) - numberOf(b));
}

/** @type {(tag: string, attributes: Record<string, unknown>) => SVGElement} */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

/**
 * Arcs beside the nodes. Longer ones reach further out, so that none hides another.
 * @type {(side: "left" | "right", arcs: Edge[], nodes: Step[]) => SVGElement}
 */
function gutter(side, arcs, nodes) {
  const width = GUTTERS[side];
  const svg = shape("svg", { width, height: nodes.length * ROW_HEIGHT, "aria-hidden": true });
  const [edge, outward, lanes] = side === "left" ? [width, -1, 5] : [0, 1, 1];
  for (const { source, target, kind } of arcs) {
    const [first, last] = [nodes.indexOf(source), nodes.indexOf(target)];
    const reach = Math.min(1, 0.55 + (0.45 * (Math.abs(last - first) - 1)) / lanes);
    const [bend, tip] = [edge + outward * width * reach * 1.25, edge + outward * 7];
    const [start, end] = [first * ROW_HEIGHT + NODE_HEIGHT * 0.68, last * ROW_HEIGHT + NODE_HEIGHT * 0.32];
    svg.append(
      shape("path", { class: kind, d: `M${edge} ${start}C${bend} ${start} ${bend} ${end} ${tip} ${end}` }),
      shape("path", { class: `${kind} tip`, d: `M${edge} ${end}L${tip} ${end - 5}v10z` }),
    );
  }
  return svg;
}

/** @type {(step: Step) => void} */
function drawFlow(step) {
  const nodes = neighbourhood(step);
  const arcs = nodes.flatMap((node) => into[numberOf(node)]).filter((arc) => nodes.includes(arc.source));
  const boxes = nodes.map((node) => {
    const heading = element("div", "", ...copies(node, ".label, .flag"), ...copies(node, "time"));
    return linkTo(node, node.className.replace("step", "node"), heading, ...copies(node, ".title"));
  });
  all("#drawing")[0].replaceChildren(
    gutter("left", arcs.filter((arc) => arc.kind !== "fetched"), nodes),
    gutter("right", arcs.filter((arc) => arc.kind === "fetched"), nodes),
    ...boxes,
  );
}

// Windows

/** @type {(item: Step, decision: Step) => string} */
function age(item, decision) {
  const [then, now] = [item.dataset.asOf, decision.querySelector("time")?.dateTime];
  if (!then || !now) return "";
  const seconds = (Date.parse(now) - Date.parse(then)) / 1000;
  const units = Object.entries({ d: 86400, h: 3600, m: 60 });
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? ["s", 1];
  return `${Math.floor(Math.abs(seconds) / size)}${unit} ${seconds <= -1 ? "ahead" : "old"}`;
}

/** @type {(step: Step, most: number) => void} Lists the latest items, and any that raised an alarm. */
function listWindow(step, most) {
  const [list] = all(".window", step);
  if (!list?.dataset.inputs) return;
  const items = list.dataset.inputs.split(" ").flatMap((range) => {
    const [first, last] = range.split("-").map(Number);
    return inputs.slice(first, last + 1);
  });
  const shown = items.filter((item, at) => at >= items.length - most || item.classList.contains("alarm"));
  list.replaceChildren(...shown.map((item) => {
    const [colour, trust] = item.dataset.trusted === "true" ? ["good", "trusted"] : ["doubtful", "untrusted"];
    const facts = [element("small", colour, trust), element("small", "faint", age(item, step))];
    return element("li", "", linkTo(item, "", ...copies(item, ".label, .title, .flag"), ...facts));
  }));
  if (shown.length < items.length) {
    const left = (items.length - shown.length).toLocaleString("en");
    const more = element("button", "", `Show earlier items (${left} more)`);
    more.onclick = () => {
      listWindow(step, most * 10);
      all("button, a", list)[0].focus();
    };
    list.prepend(element("li", "", more));
  }
}

// Moving about

/** @type {(step: Step) => void} */
function choose(step) {
  if (step === current) return;
  current?.classList.remove("current");
  step.classList.add("current");
  current = step;
  drawFlow(step);
}

function followAddress() {
  const step = steps.find((step) => location.hash === `#${step.id}`);
  if (!step) return;
  Object.assign(step, { hidden: false, open: true });
  choose(step);
  step.scrollIntoView();
  summaryOf(step).focus({ preventScroll: true });
}

function filter() {
  const wanted = words.value.toLowerCase();
  for (const step of steps) {
    // A decision's window and questions would make it match nearly anything.
    const has = () => all("summary, pre, .record", step).some((it) => it.textContent.toLowerCase().includes(wanted));
    step.hidden = (notable.checked && !step.classList.contains("flagged")) || (wanted !== "" && !has());
  }
  const shown = steps.filter((step) => !step.hidden).length;
  const total = `${steps.length.toLocaleString("en")} step${steps.length === 1 ? "" : "s"}`;
  all("#shown")[0].textContent = shown < steps.length ? `${shown.toLocaleString("en")} of ${total}` : total;
}

/** @type {Record<string, (at: number) => Step[]>} The steps that each key would go to, best first. */
const MOVES = {
  j: (at) => steps.slice(at + 1),
  k: (at) => steps.slice(0, at).reverse(),
  n: (at) => [...steps.slice(at + 1), ...steps].filter((step) => step.classList.contains("flagged")),
};

addEventListener("keydown", (event) => {
  if (event.target === words || event.ctrlKey || event.metaKey || event.altKey) return;
  const next = current && MOVES[event.key]?.(numberOf(current)).find((step) => !step.hidden);
  const target = event.key === "/" ? words : next && summaryOf(next);
  if (target) event.preventDefault();
  target?.focus();
});
for (const step of steps) {
  summaryOf(step).onfocus = () => choose(step);
  step.ontoggle = () => step.open && listWindow(step, WINDOW_PAGE);
}
addEventListener("hashchange", followAddress);
// A link to the address that is already there changes nothing, and so raises no event.
addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.closest("a")?.hash === location.hash) followAddress();
});
addEventListener("beforeprint", () => {
  for (const step of steps.filter((step) => step.classList.contains("alarm"))) {
    step.open = true;
    listWindow(step, WINDOW_PAGE);
  }
});
words.oninput = filter;
notable.onchange = filter;
all("#theme")[0].onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};

document.documentElement.classList.add("scripted");
filter();
const first = steps[Number(all("main")[0].dataset.focus ?? 0)];
if (first) {
  choose(first);
  listWindow(first, WINDOW_PAGE);
}
followAddress();
