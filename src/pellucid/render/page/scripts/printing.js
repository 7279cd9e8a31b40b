// Paper cannot be unfolded. The long tables behind charts are printed only if they were opened.

import { all } from "./dom.js";

export function unfoldForPrint() {
  /** @type {HTMLDetailsElement[]} */
  const folded = [];
  addEventListener("beforeprint", () => {
    folded.push(.../** @type {HTMLDetailsElement[]} */ (all("details:not([open], .values)")));
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of folded.splice(0)) details.open = false;
  });
}
