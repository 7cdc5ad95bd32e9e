// Photos that the site has not yet received, kept on the device so that they outlive the page. It is only a safety net:
// where the browser has no room or no such store, uploads go on without it.
const [NAME, KEPT_MILLISECONDS] = ["outbox", 7 * 24 * 3600 * 1000];
const done = (request) => new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));
let opened = null;

async function use(action) {
  try {
    opened ??= done(Object.assign(indexedDB.open(NAME), { onupgradeneeded: ({ target }) => target.result.createObjectStore(NAME, { autoIncrement: true }) }));
    return await done(action((await opened).transaction(NAME, "readwrite").objectStore(NAME)));
  } catch {
    return null;
  }
}

/** Returns a key for `release`. */
export const hold = (user, address, file) => use((store) => store.add({ user, address, file, added: Date.now() }));
export const release = async (key) => use((store) => store.delete(key));

/** One person's, each with its `key` and its form's `address`. */
export async function held(user) {
  let keys;
  const all = (await use((store) => ((keys = store.getAllKeys()), store.getAll()))) ?? [];
  const entries = all.map((entry, place) => ({ ...entry, key: keys.result[place] }));
  const wanted = (entry) => entry.user === user && Date.now() - entry.added < KEPT_MILLISECONDS;
  for (const entry of entries) if (!wanted(entry)) release(entry.key);
  return entries.filter(wanted);
}
