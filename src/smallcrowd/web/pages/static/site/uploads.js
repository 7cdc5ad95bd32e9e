// Sends each photo as soon as it is chosen, one at a time, so that a dropped connection costs at most one try.
import { ask, claimAddress, complain, form, press, showWork } from "./draft.js";
import { held, hold, release } from "./outbox.js";

const REDRAW_MILLISECONDS = 3000;
const chooser = form.elements.files;
const [problems, progress, bar, send] = ["[data-problems]", "[data-progress]", "progress", "[data-send]"].map((name) => form.querySelector(name));
const { user } = document.body.dataset;
const waiting = [];
let [finished, drawnAt] = [0, -Infinity];

function show() {
  const all = finished + waiting.length;
  progress.textContent = waiting.length ? `Uploading photo ${finished + 1} of ${all}…` : "";
  Object.assign(bar, { hidden: !waiting.length, max: all, value: finished });
  send.disabled = waiting.length > 0;
  showWork();
}

async function work() {
  while (waiting.length) {
    const { file, key } = waiting[0];
    // A file that has gone from the device would otherwise look like a lost connection, for ever.
    const readable = await file.slice(0, 1).arrayBuffer().then(() => true, () => false);
    const reply = !readable ? { refused: true } : await ask(form.dataset.draft, () => {
      const body = new FormData();
      for (const name of ["csrfmiddlewaretoken", "editing"]) if (form.elements[name]) body.set(name, form.elements[name].value);
      body.set("files", file);
      return body;
    });
    if (!reply) return;
    if (reply.refused) complain(`${file.name}: It could not be uploaded. Choose it again, or a smaller copy.`);
    release(await key);
    if (waiting.length === 1 || performance.now() - drawnAt > REDRAW_MILLISECONDS) {
      await press("redraw", "all");
      drawnAt = performance.now();
    }
    waiting.shift();
    finished += 1;
    show();
  }
  finished = 0;
  const cards = form.querySelectorAll("[data-sighting]");
  const wanting = form.querySelector("[data-wanted]")?.closest("details");
  if (cards.length > 1 && wanting) wanting.open = true;
  if (problems.children.length) problems.scrollIntoView({ block: "nearest" });
}

function enqueue(entries) {
  const idle = !waiting.length;
  waiting.push(...entries);
  show();
  if (idle && entries.length) work();
}

function upload(files) {
  const most = +form.dataset.megabytes;
  const fits = (file) => file.size <= most * 1e6;
  problems.replaceChildren();
  claimAddress();
  for (const file of files.filter((each) => !fits(each))) complain(`${file.name}: The file is ${Math.ceil(file.size / 1e5) / 10} MB, and the limit is ${most} MB.`);
  // Cameras number their files in order, and a chooser may hand them over in any.
  files = files.filter(fits).sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  enqueue(files.map((file) => ({ file, key: hold(user, form.action, file) })));
}

chooser.addEventListener("change", () => {
  upload([...chooser.files]);
  chooser.value = "";
});
chooser.parentElement.addEventListener("dragover", (event) => event.preventDefault());
chooser.parentElement.addEventListener("drop", (event) => {
  event.preventDefault();
  upload([...event.dataTransfer.files]);
});
form.addEventListener("discarded", () => waiting.splice(0).forEach(async ({ key }) => release(await key)));

// Those of a form that has been sent meanwhile go into this one, which has taken its place.
const left = (await held(user)).map((each) => (each.address === location.href ? { ...each, address: form.action } : each));
enqueue(left.filter(({ address }) => address === form.action));
// The site lists the other forms that it has photos of. One may have had none get through.
const listed = new Set([...document.forms].map((each) => each.action));
const others = left.filter(({ address }) => !listed.has(address) && new URL(address).pathname === location.pathname);
for (const address of new Set(others.map((each) => each.address))) {
  const note = Object.assign(document.createElement("p"), { className: "note actions", textContent: "Some photos that you chose earlier were never uploaded." });
  note.append(Object.assign(document.createElement("a"), { className: "button small", href: address, textContent: "Go on with them" }));
  form.before(note);
}
for (const other of document.querySelectorAll("form.note")) {
  other.addEventListener("submit", (event) => {
    if (other.dataset.photos > 1 && !confirm(`Discard these ${other.dataset.photos} photos?`)) return event.preventDefault();
    for (const { address, key } of left) if (address === other.action) release(key);
  });
}
