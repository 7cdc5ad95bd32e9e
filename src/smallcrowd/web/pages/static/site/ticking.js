// Ticking a whole page of thumbnails. A flagged record needs a tick of its own.
const form = document.querySelector("[data-ticking]");
if (form) {
  const all = form.querySelector("[data-tick-all]");
  all.hidden = false;
  all.addEventListener("click", () => {
    for (const box of form.querySelectorAll("[name=record]:not([data-flagged])")) box.checked = true;
  });
}
