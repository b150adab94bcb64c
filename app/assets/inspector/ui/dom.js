// A minimal virtual DOM. A render patches only what changed, which preserves focus, scroll position and text selection
// during live updates. A string only ever becomes a text node or an attribute value.

/** @typedef {VirtualNode | string | number | boolean | null | undefined | Child[]} Child */

/**
 * Attributes, plus: `key`, which identifies a node among its siblings; `style`, a map of CSS properties; lower-case
 * `on…` event handlers, each followed by a render; `onMount` and `onRender`, called with the element after its first
 * render and after every render.
 * @typedef {Record<string, any>} Props
 */

class VirtualNode {
  /** @param {string} selector @param {Props} props @param {Child[]} children */
  constructor(selector, props, children) {
    this.selector = selector;
    this.props = props;
    this.children = children;
  }
}

/**
 * @typedef {{node: Element | Text, virtualNode: VirtualNode | string, children: Map<string, MountedNode>}} MountedNode
 */

/**
 * @param {string} selector A tag and its classes, as in `button.primary`.
 * @param {Props} props
 * @param {Child[]} children
 */
export const h = (selector, props, ...children) => new VirtualNode(selector, props, children);

const svgNamespace = "http://www.w3.org/2000/svg";
const nonAttributeProps = new Set(["key", "onMount", "onRender", "value"]);

/** @type {(() => void)[]} */
let afterRenderCallbacks = [];
/** @type {() => void} */
let renderFrame = () => {};
let isRenderScheduled = false;

/**
 * Renders `renderRoot()` into `root`, immediately and on each `scheduleRender`.
 * @param {Element} root @param {() => Child} renderRoot
 */
export function mountRoot(root, renderRoot) {
  /** @type {Map<string, MountedNode>} */
  let mountedNodes = new Map();
  renderFrame = () => {
    isRenderScheduled = false;
    mountedNodes = patchChildren(root, mountedNodes, [renderRoot()]);
    const callbacks = afterRenderCallbacks;
    afterRenderCallbacks = [];
    for (const callback of callbacks) callback();
  };
  renderFrame();
}

/** Renders the page before the next frame. @param {() => void} [afterRender] */
export function scheduleRender(afterRender) {
  if (afterRender) afterRenderCallbacks.push(afterRender);
  if (!isRenderScheduled) requestAnimationFrame(() => renderFrame());
  isRenderScheduled = true;
}

/** Focuses the element that matches `selector` after the next render. @param {string} selector */
export function scheduleFocus(selector) {
  scheduleRender(() => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus());
}

/**
 * Flattens `children` into `childrenByKey`, by `key` or else by index, so that adding or removing one does not recreate
 * its siblings.
 * @param {Child[]} children @param {string} prefix @param {Map<string, VirtualNode | string>} childrenByKey
 */
function collectKeyedChildren(children, prefix, childrenByKey) {
  children.forEach((child, i) => {
    if (Array.isArray(child)) collectKeyedChildren(child, `${prefix}${i},`, childrenByKey);
    else if (child instanceof VirtualNode)
      childrenByKey.set(`${prefix}${child.selector} ${child.props.key ?? i}`, child);
    else if (child || child === 0) childrenByKey.set(prefix + i, String(child));
  });
  return childrenByKey;
}

/** @param {Element} parent @param {Map<string, MountedNode>} oldChildren @param {Child[]} children */
function patchChildren(parent, oldChildren, children) {
  const virtualNodes = collectKeyedChildren(children, "", new Map());
  for (const [id, oldNode] of oldChildren) if (!virtualNodes.has(id)) oldNode.node.remove();

  /** @type {Map<string, MountedNode>} */
  const newChildren = new Map();
  let nextSibling = parent.firstChild;
  for (const [id, virtualNode] of virtualNodes) {
    const mountedNode = patchNode(parent, oldChildren.get(id), virtualNode);
    newChildren.set(id, mountedNode);
    if (mountedNode.node === nextSibling) nextSibling = nextSibling.nextSibling;
    else parent.insertBefore(mountedNode.node, nextSibling);
  }
  return newChildren;
}

/**
 * @param {Element} parent
 * @param {MountedNode | undefined} oldNode
 * @param {VirtualNode | string} virtualNode
 * @returns {MountedNode}
 */
function patchNode(parent, oldNode, virtualNode) {
  if (oldNode?.virtualNode === virtualNode) return oldNode;
  if (typeof virtualNode === "string") {
    const node = oldNode?.node ?? new Text();
    node.nodeValue = virtualNode;
    return { node, virtualNode, children: new Map() };
  }
  const node = /** @type {Element} */ (oldNode?.node ?? createElement(parent, virtualNode.selector));
  const { props } = virtualNode;
  const oldProps = oldNode?.virtualNode instanceof VirtualNode ? oldNode.virtualNode.props : {};
  for (const key in oldProps) if (!(key in props)) setProp(node, key, undefined);
  for (const key in props) if (props[key] !== oldProps[key]) setProp(node, key, props[key]);
  const children = patchChildren(node, oldNode?.children ?? new Map(), virtualNode.children);

  // Set `value` last and on every render: it depends on a select's options and a slider's bounds, and users edit it.
  const field = /** @type {Props} */ (node);
  if ("value" in props && field.value !== String(props.value)) field.value = props.value;

  if (!oldNode && props.onMount) afterRenderCallbacks.push(() => props.onMount(node));
  if (props.onRender) afterRenderCallbacks.push(() => props.onRender(node));
  return { node, virtualNode, children };
}

/** @param {Element} parent @param {string} selector */
function createElement(parent, selector) {
  const [tag, ...classes] = selector.split(".");
  const isSvg = tag === "svg" || parent.namespaceURI === svgNamespace;
  const element = isSvg ? document.createElementNS(svgNamespace, tag) : document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  return element;
}

/** @param {Element & Props} element @param {string} key @param {any} value */
function setProp(element, key, value) {
  if (nonAttributeProps.has(key)) return;
  if (key === "style") {
    for (const property in value) element.style.setProperty(property, value[property]);
  } else if (key.startsWith("on")) {
    element[key] = (/** @type {Event} */ event) => {
      value?.(event);
      scheduleRender();
    };
  } else if (value === undefined || value === null || (value === false && !key.startsWith("aria-"))) {
    element.removeAttribute(key);
  } else {
    element.setAttribute(key, value === true && !key.startsWith("aria-") ? "" : String(value));
  }
}

/**
 * Wraps `compute` so that it runs again only when an argument changes.
 * @template {unknown[]} A @template R @param {(...args: A) => R} compute @returns {(...args: A) => R}
 */
export function memoize(compute) {
  /** @type {{args: A, result: R} | undefined} */
  let cached;
  return (...args) => {
    if (!cached || args.some((arg, i) => arg !== cached?.args[i])) cached = { args, result: compute(...args) };
    return cached.result;
  };
}
