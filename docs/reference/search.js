// The search reads a leading dash as "without this word", so a flag such as --gold would find nothing.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  target.value = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
});
