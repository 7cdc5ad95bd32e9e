// The form that adds or edits records. Each change goes to the site, which keeps it and says what follows from it.
import "./keep.js";
import { snapshot, update } from "./cards.js";
import { post } from "./connection.js";

const PAUSE_MILLISECONDS = 250;
const BUTTONS = ["remove", "split", "spread"];
const MENUS = ["move", "join"];
const TROUBLES = {
  offline: "There is no connection to the site. Nothing is lost, and we will keep trying.",
  "signed out": "You are signed out. Nothing is lost: reload the page to sign in.",
};
export const form = document.querySelector("[data-draft]");
const [list, problems, working, connection, send] = ["cards", "problems", "working", "connection", "send"].map((name) => form.querySelector(`[data-${name}]`));
const { search } = new URL(form.action);
let [queue, timer, edits, typedIn, sending, leaving] = [Promise.resolve(), null, 0, new Set(), null, false];
// A tab saves the whole form, so one that has fallen behind another would undo the other's work.
const tabs = new BroadcastChannel(form.action);
let [touched, behind] = [false, false];
tabs.addEventListener("message", () => (behind = true));
for (const event of ["input", "submit"]) form.addEventListener(event, () => (touched = true));
form.addEventListener("saved", () => touched && tabs.postMessage("saved"));
for (const event of ["focus", "visibilitychange"]) addEventListener(event, () => {
  if (!behind || document.hidden) return;
  behind = false;
  location.reload();
});

export function complain(text) {
  problems.append(Object.assign(document.createElement("li"), { textContent: text }));
}

export function showWork() {
  working.hidden = !working.textContent.trim();
}

/** From the first change on, the address names this form, so that a reload finds it again. */
export function claimAddress() {
  history.replaceState(history.state, "", form.action);
}

export async function ask(address, makeBody) {
  const reply = await post(address + search, makeBody, (trouble) => ((connection.textContent = TROUBLES[trouble] ?? ""), showWork()));
  if (reply?.sent && !leaving) location.reload();
  reply?.problems?.forEach(complain);
  return reply;
}

/** Sends the whole form with one button, after all that went before. `redraw` with a card's number asks for it alone. */
export function press(name, value) {
  const whole = name !== "redraw" || value === "all";
  return (queue = queue.then(async () => {
    if (leaving) return;
    let sent, edition;
    const reply = await ask(whole ? form.dataset.draft : form.dataset.oneCard, () => {
      const body = new FormData(form);
      [sent, edition] = [snapshot(list), edits];
      for (const other of ["files", ...MENUS]) body.delete(other);
      body.set(name, value);
      return body;
    });
    if (reply?.html) update(list, reply.html, sent, whole);
    if (reply?.problems?.length) problems.scrollIntoView({ block: "center" });
    const cards = list.children.length;
    if (send.dataset.many) send.textContent = cards > 1 ? send.dataset.many.replace("#", cards) : send.dataset.one;
    form.dispatchEvent(new Event(reply?.kept && edition === edits ? "saved" : "unsaved"));
  }).catch(reportError));
}

function flush() {
  clearTimeout(timer);
  for (const card of typedIn) press("redraw", card);
  typedIn.clear();
}

form.addEventListener("input", ({ target }) => {
  [sending, leaving] = [null, false];
  claimAddress();
  if (target.type === "file" || target.closest("[data-key-aid]") || MENUS.includes(target.name)) return;
  edits += 1;
  target.removeAttribute("aria-invalid");
  target.closest(".field")?.querySelector(".errorlist")?.remove();
  typedIn.add(target.closest("[data-sighting]")?.dataset.sighting ?? "none");
  clearTimeout(timer);
  timer = setTimeout(flush, PAUSE_MILLISECONDS);
});
form.addEventListener("change", ({ target }) => {
  if (!MENUS.includes(target.name) || !target.value) return;
  problems.replaceChildren();
  press(target.name, target.value);
  target.value = "";
});
// Among many records, Enter in one of them is no wish to send them all.
form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input:not([type=file]), select") && list.children.length > 1 && event.preventDefault());
// A page that fails to load would leave the person at the browser's error, so the form goes once the site has answered.
form.addEventListener("submit", async (event) => {
  const button = event.submitter;
  if (button?.name === "discard") {
    const cards = list.children.length;
    if (cards > 1 && !confirm(`Discard all ${cards} records and their photos?`)) return event.preventDefault();
    leaving = true;
    return form.dispatchEvent(new Event("discarded"));
  }
  if (leaving) return;
  event.preventDefault();
  if (BUTTONS.includes(button?.name)) return problems.replaceChildren(), press(button.name, button.value);
  if (send.disabled || sending) return;
  const turn = (sending = {});
  claimAddress();
  flush();
  await press("redraw", "none");
  // A form cannot be sent from within its own submit event.
  setTimeout(() => {
    if (sending !== turn) return;
    [sending, leaving] = [null, true];
    form.requestSubmit(button);
  });
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
if (document.body.dataset.posted) claimAddress();
else if (!form.querySelector("[data-kept]").hidden) press("redraw", "all");
