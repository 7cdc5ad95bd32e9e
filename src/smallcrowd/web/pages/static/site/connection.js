// Posting for a script. A request that does not get through is tried again until it does.
const [FIRST_WAIT, LONGEST_WAIT, PATIENCE] = [1000, 20000, 30000];
const SLOWEST_BYTES_A_MILLISECOND = 5;

/** Returns the site's answer, or null if the person is signed out. `tell` is given the trouble, or "" once it is over. */
export async function post(address, makeBody, tell) {
  for (let wait = FIRST_WAIT; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
    const body = makeBody();
    const signal = AbortSignal.timeout(Math.ceil(PATIENCE + (body.get("files")?.size ?? 0) / SLOWEST_BYTES_A_MILLISECOND));
    const reply = await fetch(address, { method: "POST", body, signal, redirect: "manual", headers: { Accept: "application/json" } }).catch(() => null);
    if (reply?.type === "opaqueredirect" || reply?.status === 403) return tell("signed out"), null;
    if (reply && reply.status < 502) {
      // A good answer that cannot be read was cut short.
      const answer = await reply.json().catch(() => !reply.ok && { refused: reply.status });
      if (answer) return tell(""), answer;
    }
    tell("offline");
    await new Promise((again) => (setTimeout(again, wait), addEventListener("online", again, { once: true })));
  }
}
