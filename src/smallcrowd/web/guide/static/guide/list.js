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

const aid = box.closest("[data-key-for]");
if (aid) {
  const field = document.getElementById(aid.dataset.keyFor);
  const drafts = document.querySelector(".drafts");
  const follow = () => rows.forEach((row) => (row.control.checked = row.control.value === field.value));
  const showPhotos = () => {
    const photos = [...drafts.querySelectorAll("img")].map(({ src }, place) =>
      Object.assign(new Image(), { src: src.replace(/small\.jpg$/, "full.jpg"), alt: `Your photo ${place + 1}`, loading: "lazy" }),
    );
    aid.querySelector("[data-key-photo]").replaceChildren(...photos);
  };
  box.querySelector(".answers").addEventListener("change", ({ target }) => (field.value = target.value));
  field.addEventListener("change", follow);
  new MutationObserver(showPhotos).observe(drafts, { childList: true });
  follow();
  showPhotos();
  aid.hidden = false;
}
