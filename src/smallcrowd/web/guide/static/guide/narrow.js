// The key's reasoning, with no page. `seen` maps a feature's name to a value, or to null for "can't see".

/** A form that does not give a feature may have any of its values. */
export function misses(form, seen) {
  return [...seen].filter(([name, value]) => value !== null && !(shown(form, name)?.includes(value) ?? true)).map(([name]) => name);
}

export function shown(form, name) {
  return Object.hasOwn(form.shown, name) ? form.shown[name] : undefined;
}

/**
 * Each class with its best forms and the features that they miss, the best first.
 * Near misses are one feature out or, when nothing matches, as few as any class is.
 */
export function rank(table, seen) {
  const rows = table.classes.map((of) => {
    const scored = of.forms.map((form) => ({ form, missed: misses(form, seen) }));
    const fewest = Math.min(...scored.map(({ missed }) => missed.length));
    const best = scored.filter(({ missed }) => missed.length === fewest);
    // The first is the one that is drawn, so it should be the one whose drawing shows what was seen.
    const typical = ({ form }) => [...seen].filter(([name, value]) => shown(form, name)?.[0] === value).length;
    best.sort((one, other) => typical(other) - typical(one));
    return { of, forms: best.map(({ form }) => form), missed: best[0].missed };
  });
  rows.sort((one, other) => one.missed.length - other.missed.length);
  const allowed = Math.max(1, rows[0].missed.length);
  return rows.map((row) => ({ ...row, fit: !row.missed.length ? "match" : row.missed.length <= allowed ? "near" : "out" }));
}

/** Whether two forms can never agree in a feature. */
export function differ(one, other, name) {
  const [own, theirs] = [shown(one, name), shown(other, name)];
  return Boolean(own && theirs) && !own.some((value) => theirs.includes(value));
}

/** The first pair, one from each list, whose names share a word: like goes with like. Failing that, the first of each. */
export function counterparts(some, others) {
  const words = ({ name }) => name.toLowerCase().split(/[\s,]+/).filter((word) => !["or", "and", "form"].includes(word));
  const pairs = some.flatMap((one) => others.map((other) => [one, other]));
  const usual = pairs.filter((pair) => !pair.some((form) => form.unusual));
  return usual.find(([one, other]) => words(one).some((word) => words(other).includes(word))) ?? pairs[0];
}

/** The unanswered feature that tells most about the class, allowing for how seldom photos show it. */
export function suggest(table, seen) {
  const rows = rank(table, seen);
  const leaders = rows.filter((row) => row.missed.length === rows[0].missed.length);
  let [best, most] = [null, 1e-9];
  for (const feature of table.features.filter(({ name }) => !seen.has(name))) {
    const worth = feature.ease * information(feature, leaders);
    if (worth > most) [best, most] = [feature, worth];
  }
  return best;
}

/** Mutual information between class and value, with classes, their forms and each form's values equally likely. */
function information(feature, rows) {
  const all = feature.values.map(({ name }) => name);
  const chances = rows.map(({ forms }) =>
    all.map((value) => mean(forms.map((form) => shown(form, feature.name) ?? all).map((own) => own.includes(value) / own.length))),
  );
  return entropy(all.map((_, place) => mean(chances.map((row) => row[place])))) - mean(chances.map(entropy));
}

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const entropy = (chances) => chances.reduce((sum, chance) => (chance ? sum - chance * Math.log2(chance) : sum), 0);
