// Views describe elements, and render changes the page to match. An element that
// stays keeps its focus, its selection and what was typed into it. Strings only
// ever become text nodes and attribute values.

/**
 * @typedef {Tag | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Children} Child
 * @typedef {{ length: number, [index: number]: Child, flat: unknown }} Children
 * @typedef {'onclick' | 'oninput' | 'onchange' | 'onsubmit' | 'onkeydown' | 'onpointermove' | 'onpointerleave'} Handler
 * @typedef {Record<string, unknown> & Partial<Pick<GlobalEventHandlers, Handler>>} Attributes
 */

export class Tag {
  /** @param {string} name @param {Attributes} attributes @param {Child} children */
  constructor(name, attributes, children) {
    this.name = name;
    this.attributes = attributes;
    this.children = children;
  }
}

/**
 * Describes an element. Siblings are told apart by a `key` attribute, or else by position.
 * @param {string} selector a name and classes, such as `td.number`
 * @param {Attributes | Child} [first]
 * @param {Child[]} rest
 */
export function h(selector, first, ...rest) {
  const [name, ...classes] = selector.split('.');
  const plain = first?.constructor === Object;
  const attributes = plain ? { .../** @type {Attributes} */ (first) } : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(' ') || undefined;
  return new Tag(name, attributes, plain ? rest : [/** @type {Child} */ (first), rest]);
}

/** @type {WeakMap<Node, { identity: string, attributes: Attributes }>} */
const rendered = new WeakMap();

/** @param {Element} parent @param {Child} children */
export function render(parent, children) {
  const focused = document.activeElement;
  update(parent, children);
  // An element loses the focus when it is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Child} child @param {string} position @returns {Generator<[string, Tag | string]>} */
function* identify(child, position) {
  if (child instanceof Tag) {
    yield [`${child.name} ${child.attributes.key === undefined ? position : `=${child.attributes.key}`}`, child];
  } else if (Array.isArray(child)) {
    for (const [i, each] of child.entries()) yield* identify(each, `${position}.${i}`);
  } else if (child || child === 0) {
    yield [position, String(child)];
  }
}

/** @param {Element} parent @param {Child} children */
function update(parent, children) {
  const wanted = new Map(identify(children, ''));
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const identity = rendered.get(node)?.identity ?? '';
    if (wanted.has(identity)) kept.set(identity, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, child] of wanted) {
    const node = kept.get(identity) ?? create(parent, child);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child instanceof Tag) {
      const element = /** @type {HTMLElement} */ (node);
      update(element, child.children);
      setAttributes(element, rendered.get(node)?.attributes ?? {}, child.attributes);
    } else if (node.nodeValue !== child) {
      node.nodeValue = child;
    }
    rendered.set(node, { identity, attributes: child instanceof Tag ? child.attributes : {} });
  }
}

/** @param {Element} parent @param {Tag | string} child */
function create(parent, child) {
  if (!(child instanceof Tag)) return document.createTextNode(child);
  return document.createElementNS(child.name === 'svg' ? 'http://www.w3.org/2000/svg' : parent.namespaceURI, child.name);
}

/** @param {HTMLElement} element @param {Attributes} before @param {Attributes} after */
function setAttributes(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === 'key' || value === before[name]) continue;
    if (name.startsWith('on')) Reflect.set(element, name, value);
    else if (name === 'value') Reflect.set(element, name, value ?? '');
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? '' : String(value));
  }
}

/** The value of the control that an event came from. @param {Event} event */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;
