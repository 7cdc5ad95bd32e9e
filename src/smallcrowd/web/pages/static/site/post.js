// Posts some of a form's fields for a script, and returns the answer. It throws if there is none, as when signed out.
export async function post(address, form, names, more = {}) {
  const [all, body] = [new FormData(form), new FormData()];
  for (const name of ["csrfmiddlewaretoken", "editing", ...names]) for (const value of all.getAll(name)) body.append(name, value);
  for (const [name, value] of Object.entries(more)) body.append(name, value);
  return (await fetch(address, { method: "POST", body, redirect: "error", headers: { Accept: "application/json" } })).json();
}
