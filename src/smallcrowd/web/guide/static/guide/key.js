// The key beside a list of answers. Without scripts, or if its table cannot be had, the plain list remains.
import { compare } from "./compare.js";
import { capital, make, photoOf, picture } from "./dom.js";
import { counterparts, rank, suggest } from "./narrow.js";

const DOUBLE_TAP = { milliseconds: 500, pixels: 30 };
const key = document.querySelector("[data-key]");
const reply = await fetch(key.dataset.key).catch(() => null);
if (reply?.ok) setUp(await reply.json());
else key.remove();

function setUp(table) {
  const part = (selector) => key.querySelector(selector);
  const list = key.parentElement.querySelector(".answers");
  const rows = new Map([...list.querySelectorAll("label")].map((row) => [row.control.value, row]));
  // Back and a reload bring back the answers, but only beside the photo that they were of.
  const subject = document.querySelector(".stage img")?.src ?? location.pathname;
  const kept = history.state?.key?.subject === subject && !key.closest("form") ? history.state.key : { seen: [] };
  const seen = new Map(kept.seen.filter(([name]) => table.features.some((feature) => feature.name === name)));
  const nearHeading = make("p", { class: "key-group" }, "Near misses");
  const more = make("button", { type: "button", class: "key-link key-more" });
  const chips = table.features.map((feature) => {
    const chip = make("button", { type: "button", "data-feature": feature.name });
    chip.addEventListener("click", () => ((open = feature), showFeatures()));
    return chip;
  });
  let open = suggest(table, seen) ?? table.features[0];
  let ranked;
  let lastTap = null;

  /** The first tap has put the next question under the finger, and the second must not answer it. */
  function isDoubleTap({ detail, timeStamp, clientX, clientY }) {
    if (!detail) return false;
    const before = lastTap;
    lastTap = { timeStamp, clientX, clientY };
    if (!before || timeStamp - before.timeStamp > DOUBLE_TAP.milliseconds) return false;
    return Math.hypot(clientX - before.clientX, clientY - before.clientY) < DOUBLE_TAP.pixels;
  }

  key.addEventListener("click", (event) => {
    if (!event.target.closest(".key-values") && !lastTap) return;
    if (isDoubleTap(event)) event.stopPropagation();
    else if (!event.target.closest(".key-values")) lastTap = null;
  }, true);

  function answer(value, byKeyboard) {
    const undone = seen.get(open.name) === value;
    const place = [...open.values.map(({ name }) => name), null].indexOf(value);
    if (undone) seen.delete(open.name);
    else seen.set(open.name, value);
    const next = undone ? open : (suggest(table, seen) ?? open);
    const moved = next !== open;
    open = next;
    show();
    list.scrollTop = 0;
    // The pressed button is gone, and the focus must not be lost with it.
    (moved || !byKeyboard ? part("h2") : part(".key-values").children[place]).focus({ preventScroll: true });
  }

  function showFeatures() {
    const best = suggest(table, seen);
    table.features.forEach((feature, place) => {
      const value = seen.has(feature.name) && make("b", {}, seen.get(feature.name) ?? "can’t see");
      chips[place].replaceChildren(feature.title + (value ? ": " : ""), value || "");
      chips[place].setAttribute("aria-pressed", feature === open);
      chips[place].className = value ? "answered" : feature === best ? "best" : "";
    });
    part(".key-features").scrollLeft = chips[table.features.indexOf(open)].offsetLeft - 60;
    part("h2").replaceChildren(open.title, " ", open === best ? make("span", { class: "badge expert" }, "Most telling") : "");
    part(".key-question .help").textContent = open.help;
    part(".key-values").setAttribute("aria-label", open.title);
    const tiles = open.values.map(({ name, drawing }) => {
      const left = rank(table, new Map(seen).set(open.name, name)).filter(({ fit }) => fit === "match").length;
      const number = make("small", {}, `${left} left`);
      return tile(name, left ? "" : "none", picture(drawing), make("span", {}, capital(name)), " ", number);
    });
    const unknown = make("i", { "aria-hidden": "true" }, "?");
    part(".key-values").replaceChildren(...tiles, tile(null, "unseen", open.values[0].drawing && unknown, make("span", {}, "Can’t see")));
  }

  function tile(value, kind, ...content) {
    const button = make("button", { type: "button", class: kind, "aria-pressed": seen.get(open.name) === value }, ...content);
    if (value !== null) button.dataset.value = value;
    button.addEventListener("click", (event) => answer(value, event.detail === 0));
    return button;
  }

  function showCandidates() {
    const having = (wanted) => ranked.filter(({ fit, of }) => fit === wanted && rows.has(of.key));
    const [matches, near, out] = ["match", "near", "out"].map(having);
    const labels = (some) => some.map(({ of }) => rows.get(of.key));
    for (const { of, forms, missed, fit } of [...matches, ...near, ...out]) {
      const row = rows.get(of.key);
      row.querySelectorAll(".sketch, .key-why").forEach((old) => old.remove());
      row.control.after(picture(thumb(of, forms[0]), { class: "sketch", loading: "lazy" }) || "");
      row.dataset.fit = fit;
      const differs = missed.map((name) => `${table.features.find((each) => each.name === name).title}: ${forms[0].shown[name].join(" or ")}`);
      const why = missed.length ? differs.join("; ") : forms.length < of.forms.length && forms.map(({ name }) => name).join(", ");
      if (why) row.querySelector("span").append(make("em", { class: "key-why" }, capital(why)));
    }
    nearHeading.hidden = !near.length;
    more.hidden = !out.length;
    more.textContent = `Show the ${out.length === 1 ? "other one" : `other ${out.length}`}`;
    list.classList.remove("all");
    list.prepend(...labels(matches), nearHeading, ...labels(near), ...labels(out), more);
    const nearly = near.length ? `, and ${near.length} nearly` : "";
    part("[role=status]").textContent = !seen.size
      ? "Pick what you can see, in any order."
      : matches.length
        ? `${matches.length} of ${ranked.length} ${matches.length === 1 ? "matches" : "match"}${nearly}.`
        : "Nothing matches it all. The nearest are listed.";
    const leaders = seen.size ? (matches.length ? matches : near).slice(0, 7) : [];
    part(".key-strip").replaceChildren(...leaders.map(({ of, forms }) => picture(thumb(of, forms[0]), { class: "sketch" }) || ""));
  }

  const thumb = (of, form) => form.drawing ?? photoOf(table, of, form)?.address;

  function show() {
    ranked = rank(table, seen);
    part("[data-reset]").hidden = !seen.size;
    showFeatures();
    showCandidates();
    remember();
  }

  function remember() {
    history.replaceState({ key: { subject, seen: [...seen], chosen: list.querySelector(":checked")?.value } }, "");
  }

  function setMode(mode) {
    for (const button of key.querySelectorAll("[data-mode]")) button.setAttribute("aria-pressed", button.dataset.mode === mode);
    for (const view of key.querySelectorAll("[data-view]")) view.hidden = view.dataset.view !== mode;
    if (mode !== "compare") return;
    const chosen = ranked.filter(({ of }) => rows.get(of.key)?.control.checked);
    const pair = [...new Set([...chosen, ...ranked])].slice(0, 2);
    compare(part("[data-view=compare]"), table, seen, counterparts(pair[0].forms, pair.at(-1).forms));
  }

  for (const button of key.querySelectorAll("[data-mode]")) {
    button.addEventListener("click", () => {
      setMode(button.dataset.mode);
      sessionStorage.setItem("key mode", button.dataset.mode);
    });
  }
  part("[data-reset]").addEventListener("click", () => {
    seen.clear();
    open = suggest(table, seen) ?? table.features[0];
    show();
    setMode("features");
    part("h2").focus({ preventScroll: true });
  });
  more.addEventListener("click", () => {
    list.classList.add("all");
    more.hidden = true;
    list.querySelector("[data-fit=out]:not([hidden]) input")?.focus();
  });
  list.addEventListener("change", () => {
    remember();
    if (!part("[data-view=compare]").hidden) setMode("compare");
    const link = key.parentElement.querySelector("[data-about] a");
    const of = table.classes.find((each) => rows.get(each.key)?.control.checked);
    if (!link || !of) return;
    Object.assign(link, { href: of.page, textContent: `More: ${of.title}` }).parentElement.hidden = false;
  });
  part("h2").tabIndex = -1;
  part(".key-features").append(...chips);
  // Moving a row takes the focus from it, and someone quick may have chosen already.
  const focused = document.activeElement;
  show();
  if (!list.querySelector(":checked")) rows.get(kept.chosen)?.control.click();
  focused?.focus({ preventScroll: true });
  const chosen = list.querySelector(":checked")?.parentElement;
  if (chosen) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 3;
  // On a phone the key lies between the photo and the answers, so it stays folded until someone opens it.
  key.hidden = false;
  if ((sessionStorage.getItem("key mode") ?? "folded") === "folded" && part("[data-mode=folded]").offsetParent) setMode("folded");
}
