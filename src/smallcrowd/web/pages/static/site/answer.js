// Searching the answers, and choosing one by key. The keys can be turned off, as WCAG asks.
import { hasAll, nothingCalled, plain } from "./search.js";
import { holdAnswer } from "./undo.js";
import { makeViewer } from "./viewer.js";

const TYPING = "textarea, select, input:not([type=radio], [type=checkbox])";
const viewer = makeViewer(document.querySelector("[data-viewer]"));
const form = document.querySelector(".picker");
if (form) setUp(form);

function setUp(form) {
  const [search, unknown, keysOn] = [".find", "[data-unknown]", "[data-keys]"].map((name) => form.querySelector(name));
  const rows = [...form.querySelectorAll(".answers label")];
  const names = rows.map((row) => plain([...row.querySelectorAll("b, i")].map((part) => part.textContent).join(" ")));
  const descriptions = rows.map((row) => plain(row.querySelector("span").textContent));

  /** Returns the matches. Without any, the answers for something else are offered, but Enter chooses none of them. */
  function filter() {
    const within = (texts) => rows.filter((_, place) => hasAll(texts[place], search.value));
    const found = within(names).length ? within(names) : within(descriptions);
    const shown = new Set(found.length ? found : rows.filter((row) => row.matches(".unusable")));
    for (const row of rows) row.hidden = !shown.has(row) && !row.control.checked;
    unknown.textContent = found.length ? "" : nothingCalled(search.value);
    return found;
  }

  function choose(input) {
    input.click();
    filter();
    input.focus({ preventScroll: true });
    input.parentElement.scrollIntoView({ block: "nearest" });
  }

  function startSearch() {
    search.hidden = false;
    search.focus();
    search.select();
  }

  const actions = {
    "/": startSearch,
    ".": () => form.elements.skip.click(),
    "+": viewer?.zoomIn,
    "=": viewer?.zoomIn,
    "-": viewer?.zoomOut,
    ",": viewer?.next,
  };
  for (const input of form.querySelectorAll(".answers [aria-keyshortcuts]")) {
    actions[input.getAttribute("aria-keyshortcuts")] = () => choose(input);
  }

  function actionFor({ target, key, repeat }) {
    if (target === search) return ["Enter", "ArrowDown"].includes(key) && (() => filter()[0] && choose(filter()[0].control));
    if (target.matches(TYPING)) return null;
    if (key !== "Enter") return keysOn.checked && actions[key.toLowerCase()];
    // A held key must not answer the next record too.
    if (repeat) return () => {};
    return !target.matches("button, summary, a") && (target.form ?? form) === form && (() => form.requestSubmit());
  }

  document.addEventListener("keydown", (event) => {
    const action = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing) && actionFor(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation(); // The photo has keys of its own, and would zoom twice.
    action();
  }, true);
  keysOn.checked = !localStorage.getItem("keys off");
  keysOn.addEventListener("change", () => localStorage.setItem("keys off", keysOn.checked ? "" : "yes"));
  keysOn.closest(".keys").hidden = false;
  // A hidden radio cannot show the browser's "choose one" message.
  form.addEventListener("invalid", () => ((search.value = ""), filter()), true);
  search.addEventListener("input", filter);
  search.hidden = rows.length <= 8;
  if (form.querySelector("[data-undo]")) holdAnswer(form);
  form.focus({ preventScroll: true });
  const list = form.querySelector(".answers");
  const chosen = list.querySelector(":checked")?.parentElement;
  if (chosen) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 3;
}
