// Keeping the reader's place, and keeping all of the page in the keyboard's reach.

import { all, one } from "./dom.js";
import { recalled, remember } from "./memory.js";

export function guideReader() {
  keepUnfolded();
  markCurrentSection();
  letKeysScroll();
}

function keepUnfolded() {
  /** @type {HTMLDetailsElement[]} */
  const folds = all("details");
  folds.forEach((details, at) => {
    details.open = recalled(`fold ${at}`) ?? details.open;
    // A click, since printing also opens them.
    one("summary", details).addEventListener("click", () => remember(`fold ${at}`, !details.open));
  });
}

function markCurrentSection() {
  const [bar, links, sections] = [one("nav"), all("nav a"), all("main > section")];
  function mark() {
    const line = bar.offsetHeight + innerHeight / 5;
    const at = sections.findLastIndex((own, n) => !n || own.getBoundingClientRect().top < line);
    if (links[at].ariaCurrent) return;
    for (const link of links) link.ariaCurrent = link === links[at] ? "location" : null;
    bar.scrollLeft = links[at].offsetLeft - (bar.clientWidth - links[at].offsetWidth) / 2;
  }
  addEventListener("scroll", mark, { passive: true });
  links[0].ariaCurrent = "location";
}

/** Only what overflows becomes a stop for the Tab key. */
function letKeysScroll() {
  const observer = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const { scrollWidth, clientWidth, scrollHeight, clientHeight } = target;
      const overflows = scrollWidth > clientWidth || scrollHeight > clientHeight;
      if (overflows) target.setAttribute("tabindex", "0");
      else target.removeAttribute("tabindex");
    }
  });
  for (const box of all(".scrolls")) observer.observe(box);
}
