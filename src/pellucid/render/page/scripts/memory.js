// What the reader has searched, sorted and opened, kept in the history for when they come back.

/** @type {Record<string, any>} */
const kept = { ...history.state };

/** @param {string} name */
export function recalled(name) {
  return kept[name];
}

/** @type {(name: string, value: unknown) => void} */
export function remember(name, value) {
  kept[name] = value;
  save();
}

function save() {
  try {
    history.replaceState(kept, "");
  } catch {
    // Browsers refuse too many changes at once, and the next one will be saved.
  }
}

// A link within the page makes a new entry, which starts empty.
addEventListener("hashchange", save);
