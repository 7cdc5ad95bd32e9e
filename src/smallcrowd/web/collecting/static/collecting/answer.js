// One tap or key a task. An answer is only ever about the task that is in sight.
import { hasAll, nothingCalled, plain } from "../site/search.js";
import { makeOutbox } from "./outbox.js";
import { makeStage } from "./stage.js";

const [SETTLING_MILLISECONDS, IDLE_MILLISECONDS, BUSY_MILLISECONDS] = [250, 2000, 45000];
const screen = document.getElementById("screen");
const part = (name) => screen.querySelector(`[data-${name}]`);
const [single, classes] = ["single", "classes"].map((id) => JSON.parse(document.getElementById(id).textContent));
const [search, picker, choices] = [screen.querySelector(".find"), screen.querySelector(".picker"), [...screen.querySelectorAll(".choices button")]];
const stage = makeStage(screen);
const token = screen.querySelector("[name=csrfmiddlewaretoken]").value;
const outbox = makeOutbox(`answers ${location.pathname} ${screen.dataset.member}`, token, received, troubled);

let [shown, shownAt, ahead, history] = [null, 0, [], []];
let [standing, trouble, left, timer] = ["loading", "", null, null];

function fetched(task) {
  stage.load(task).then(
    (content) => ((task.content = content), advance()),
    () => ((ahead = ahead.filter((each) => each !== task)), draw()),
  );
  return task;
}

function received(reply, sent) {
  if (reply.notes.length) part("said").textContent = reply.notes.join(" ");
  if (single) return history.length && !outbox.waiting().length && location.replace(document.referrer || location.pathname);
  if (String(reply.classes) !== String(classes)) return location.reload();
  const taken = new Set([shown, ...outbox.waiting()].map((each) => each?.item));
  const free = reply.tasks.filter(({ item }) => !taken.has(item));
  ahead = free.map((task) => ahead.find(({ item }) => item === task.item) ?? fetched(task));
  [standing, left] = [reply.standing || "loading", reply.left];
  advance();
}

function troubled(cause) {
  trouble = cause;
  draw();
}

function advance() {
  const ready = !shown && ahead.find((task) => "content" in task);
  if (!ready) return draw();
  ahead = ahead.filter((task) => task !== ready);
  show(ready);
}

function show(task) {
  [shown, shownAt, search.value] = [task, performance.now(), ""];
  for (const choice of ticked()) choice.ariaPressed = "false";
  filter();
  draw();
  stage.show(task.content);
  if (document.activeElement !== search) picker.focus({ preventScroll: true });
}

function draw() {
  const unsent = outbox.waiting().length;
  const saying = trouble || (unsent ? "loading" : standing);
  [part("task").hidden, part("idle").hidden] = [!shown || trouble === "shut", !!shown && trouble !== "shut"];
  if (!shown) stage.hide();
  for (const each of screen.querySelectorAll("[data-standing]")) each.hidden = each.dataset.standing !== saying;
  for (const undo of screen.querySelectorAll("[data-undo]")) undo.disabled = !history.length || !!single;
  if (part("send")) part("send").disabled = !ticked().length;
  part("trouble").hidden = !(shown && trouble === "offline");
  part("trouble").textContent = `No connection. Your answers are kept on this device (${unsent} so far), and go when it is back.`;
  part("count").textContent = [history.length && `${history.length} done`, left && `about ${left} left`].filter(Boolean).join(", ");
  // Asking again keeps the tasks in hand, or finds out that there are new ones.
  clearTimeout(timer);
  const rest = shown || ["finished", "done", "shut"].includes(saying) ? BUSY_MILLISECONDS : IDLE_MILLISECONDS;
  timer = setTimeout(() => (document.hidden ? draw() : outbox.send()), rest);
}

const ticked = () => choices.filter((choice) => choice.ariaPressed === "true");

/** With null for "can't tell". The second half of a double tap must not answer the next task. */
function answer(chosen) {
  if (!shown || performance.now() - shownAt < SETTLING_MILLISECONDS) return;
  history.push(shown);
  if (history.length > 20) history[history.length - 21] = null;
  outbox.add({ item: shown.item, classes: chosen?.map(({ value }) => +value) ?? null, correcting: !!single });
  part("said").textContent = `You said: ${chosen?.map((choice) => choice.querySelector("b").textContent).join(", ") ?? "can't tell"}`;
  document.querySelector("[data-until-answered]")?.remove();
  shown = null;
  advance();
}

function undo() {
  if (!history.at(-1) || single) return;
  if (shown) ahead.unshift(shown);
  const task = history.pop();
  show(task);
  outbox.add({ item: task.item, undo: true });
  part("said").textContent = "Taken back. Answer this one again.";
}

function choose(choice) {
  if (!choice.ariaPressed) return answer([choice]);
  choice.ariaPressed = String(choice.ariaPressed !== "true");
  search.value = "";
  filter();
  draw();
}

/** Returns the best match: the class of that very name, or else one that begins so. */
function filter() {
  const [typed, nameOf] = [plain(search.value).trim(), (choice) => plain(choice.querySelector("b").textContent)];
  const found = choices.filter((choice) => hasAll(nameOf(choice), typed));
  const best = typed && (found.find((each) => nameOf(each) === typed) ?? found.find((each) => nameOf(each).startsWith(typed)) ?? found[0]);
  for (const choice of choices) {
    choice.hidden = !found.includes(choice) && choice.ariaPressed !== "true";
    choice.classList.toggle("first", choice === best);
  }
  part("unknown").textContent = found.length ? "" : nothingCalled(search.value);
  return best;
}

const send = () => ticked().length && answer(ticked());
const actions = { ...stage.keys, "/": () => ((search.hidden = false), search.focus()), ".": () => answer(null), backspace: undo };
for (const choice of choices) {
  choice.addEventListener("click", () => choose(choice));
  if (choice.ariaKeyShortcuts) actions[choice.ariaKeyShortcuts] = () => choose(choice);
}

function actionFor({ target, key }) {
  if (target === search && key === "Escape") return () => ((search.value = ""), filter(), picker.focus());
  if (target === search) return key === "Enter" && (search.value ? () => filter() && choose(filter()) : send);
  if (key === "Enter") return !target.matches("button:not([aria-pressed]), a, audio") && ticked().length && send;
  return part("keys").checked && actions[key.toLowerCase()];
}

document.addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation(); // The photo has keys of its own, and would zoom twice.
  if (!event.repeat) action();
}, true);
search.addEventListener("input", filter);
part("unsure").addEventListener("click", () => answer(null));
part("send")?.addEventListener("click", send);
for (const button of screen.querySelectorAll("[data-undo]")) button.addEventListener("click", undo);
part("keys").checked = !localStorage.getItem("keys off");
part("keys").addEventListener("change", ({ target }) => localStorage.setItem("keys off", target.checked ? "" : "yes"));
document.addEventListener("visibilitychange", () => document.hidden || outbox.send());
addEventListener("pageshow", () => outbox.send());
if (single) ahead = [fetched(single)];
