// A searchable list of classes that is not itself a form's answer. It can fill in a form's field, beside its photo.
import { hasAll, nothingCalled, plain } from "../site/search.js";

const box = document.querySelector("[data-list]");
const search = box.querySelector(".find");
const rows = [...box.querySelectorAll("label")];

search.hidden = false;
search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
search.addEventListener("input", () => {
  for (const row of rows) row.hidden = !hasAll(plain(row.textContent), search.value);
  box.querySelector("[data-unknown]").textContent = rows.every((row) => row.hidden) ? nothingCalled(search.value) : "";
});

// A form has one key, which moves to the card that asks for it.
const aid = box.closest("[data-key-aid]");
let [slot, field] = [null, null];

function follow() {
  for (const each of document.querySelectorAll("[data-key-for]")) each.hidden = false;
  if (!slot) return;
  for (const row of rows) row.control.checked = row.control.value === field.value;
  const strip = aid.querySelector("[data-key-photo]");
  const sources = [...slot.closest("[data-sighting]").querySelectorAll(".drafts img")].map(({ src }) => src.replace(/small\.jpg$/, "full.jpg"));
  if (String(sources) === String([...strip.children].map(({ src }) => src))) return;
  strip.replaceChildren(...sources.map((src, place) => Object.assign(new Image(), { src, alt: `Your photo ${place + 1}`, loading: "lazy" })));
}

if (aid) {
  document.addEventListener("toggle", ({ target }) => {
    if (!target.open || !target.dataset.keyFor || target === slot) return;
    if (slot) slot.open = false;
    (slot = target).append(aid);
    field = document.getElementById(slot.dataset.keyFor);
    aid.querySelector("[data-reset]")?.click();
    search.value = "";
    search.dispatchEvent(new Event("input"));
    follow();
    slot.closest("[data-sighting]").querySelector(".naming").scrollIntoView({ block: "nearest" });
  }, true);
  box.querySelector(".answers").addEventListener("change", ({ target }) => {
    field.value = target.value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  });
  document.addEventListener("change", ({ target }) => target === field && follow());
  document.addEventListener("redrawn", follow);
  follow();
}
