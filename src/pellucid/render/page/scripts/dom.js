// Finding and making elements. Text is only ever set as text.

/**
 * @template {Element} [Found=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {Found[]}
 */
export function all(selector, within = document) {
  return /** @type {Found[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * The first match, which the page is known to have.
 * @template {Element} [Found=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {Found}
 */
export function one(selector, within = document) {
  return /** @type {Found} */ (within.querySelector(selector));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & {style?: string}} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  Object.assign(made, properties);
  return made;
}
