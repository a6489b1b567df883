// Builds elements. Text reaches the page only as text nodes, never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} address
 * @param {string} classes
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
export function link(address, classes, ...children) {
  const made = element("a", classes, ...children);
  made.setAttribute("href", address);
  return made;
}

/**
 * A number and its noun, as in "1 case" and "2 cases".
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
