// Answers stay on the device until the site has acknowledged them. They are sent in order, and are safe to send twice.
import { post } from "../site/connection.js";

const AT_ONCE = 200;

/** `received` is given each reply, and `tell` any trouble, or "" once it is over. */
export function makeOutbox(name, token, received, tell) {
  let [unstored, sending, again] = [[], false, false];

  // It is read afresh each time, since another tab may share it. Without storage, the page's memory has to do.
  function waiting() {
    try {
      return [...JSON.parse(localStorage.getItem(name) ?? "[]"), ...unstored];
    } catch {
      return unstored;
    }
  }

  function keep(answers) {
    try {
      localStorage.setItem(name, JSON.stringify(answers));
      unstored = [];
    } catch {
      unstored = answers;
    }
  }

  function body(answers, leaving = false) {
    const form = new FormData();
    form.set("csrfmiddlewaretoken", token);
    form.set("sent", JSON.stringify({ answers, leaving }));
    return form;
  }

  async function send() {
    if (sending) return void (again = true);
    sending = true;
    let sent;
    const reply = await post(location.pathname, () => body((sent = waiting().slice(0, AT_ONCE))), tell);
    sending = false;
    if (!reply || reply.refused) return tell(!reply || reply.refused === 404 ? "shut" : "offline");
    keep(waiting().filter((answer) => !sent.some(({ id }) => id === answer.id)));
    received(reply, sent);
    if (again || waiting().length) (again = false), send();
  }

  // This frees the tasks in hand for others. The answers stay here too, since nothing confirms a beacon.
  addEventListener("pagehide", () => navigator.sendBeacon(location.pathname, body(waiting().slice(0, AT_ONCE), true)));
  const add = (answer) => (keep([...waiting(), { ...answer, id: `${Date.now()}-${Math.random()}` }]), send());
  return { add, send, waiting };
}
