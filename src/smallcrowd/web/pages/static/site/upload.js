// Sends each photo as soon as it is chosen, so that its date and place can fill in the form.
import "./keep.js";
import { post } from "./post.js";

const form = document.querySelector("[data-upload]");
const chooser = form.elements.files;
const [list, problems, progress, send] = ["[data-drafts]", "[data-problems]", "[data-progress]", "[data-send]"].map((name) =>
  form.querySelector(name),
);
// What the photos gave. A form that edits a record has no such fields, and is not filled in.
const hinted = ["seen_on", "place"].map((name) => [form.elements[name], form.elements[`photo_${name}`]]).filter(([, given]) => given);
let queue = Promise.resolve();
let pending = 0;

function complain(text) {
  problems.append(Object.assign(document.createElement("li"), { textContent: text }));
}

function fill(hints) {
  for (const [field, given] of hinted) {
    // What the person typed stays. What a photo gave goes when that photo does.
    if (field.value && field.value !== given.value) continue;
    field.value = given.value = hints[field.name] ?? "";
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  form.dispatchEvent(new Event("photos"));
}

function change(name, value) {
  pending += 1;
  send.disabled = true;
  progress.textContent = name === "files" ? "Uploading…" : "";
  queue = queue.then(async () => {
    try {
      const reply = await post(form.dataset.upload, form, [], { [name]: value });
      list.innerHTML = reply.html;
      reply.problems.forEach(complain);
      fill(reply.hints);
    } catch {
      complain(`${value.name ?? "That"} did not get through. Check your connection, and that you are signed in.`);
    }
    if (--pending) return;
    send.disabled = false;
    const read = hinted.some(([field, given]) => given.value && given.value === field.value);
    progress.textContent = read ? "We filled in what your photo knew. Please check it below." : "";
  });
}

async function refresh() {
  const reply = await post(form.dataset.upload, form, []).catch(() => null);
  if (reply) list.innerHTML = reply.html;
}

function upload(files) {
  problems.replaceChildren();
  const most = +form.dataset.megabytes;
  for (const file of files) {
    if (file.size <= most * 1e6) change("files", file);
    else complain(`${file.name}: The file is ${Math.ceil(file.size / 1e5) / 10} MB, and the limit is ${most} MB.`);
  }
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
list.addEventListener("click", (event) => {
  if (event.target.name !== "remove") return;
  event.preventDefault();
  change("remove", event.target.value);
  chooser.focus();
});
// The Back button shows the page as it first came, with the photos that were waiting then.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward") refresh();
});
form.addEventListener("submit", (event) => pending && event.preventDefault());
