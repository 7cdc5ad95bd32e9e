// Comparing what is typed with a class's words, whatever the case, accents and hyphens.
export const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[-\s]+/g, " ").toLowerCase();
export const hasAll = (text, typed) => plain(typed).split(" ").every((word) => text.includes(word));
export const nothingCalled = (typed) => `Nothing on the list is called “${typed.trim()}”.`;
