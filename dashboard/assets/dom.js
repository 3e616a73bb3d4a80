// Builds elements, and brings the page into line with them. No string is ever parsed as HTML.

const handlers = ['onclick', 'oninput', 'onchange'];

function build(element, classes, content) {
  if (classes.length) element.classList.add(...classes);
  if (content[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(content.shift())) {
      if (handlers.includes(name)) element[name] = value;
      else if (name === 'key') element.key = value;
      else if (value || value === 0) element.setAttribute(name, value === true ? '' : value);
    }
  }
  for (const child of content.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** h('a.quiet', {href}, 'text') makes an element. A `key` tells it from its siblings when they change. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag), classes, content);
}

export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, content);
}

/** Gives parent the wanted children, by changing as little as it can. */
export function patch(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map(fresh => {
    const old = unused.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...unused.values()].flat()) {
    // A row that has the focus stays until the focus moves on.
    if (node.nodeName === 'TR' && hasFocus(node)) node.classList.add('gone');
    else node.remove();
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    if (next?.classList?.contains('gone')) next = next.nextSibling;
    // Moving an element takes its focus, so the others move around it.
    if (node === next || hasFocus(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const identity = node => `${node.nodeName} ${node.key ?? ''}`;
const hasFocus = node => node.contains(document.activeElement);

function hasSelection(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  if (old.matches('.body') && hasSelection(old)) {
    old.classList.toggle('held', old.textContent !== fresh.textContent);
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) old[name] = fresh[name];

  const {value, checked} = fresh;
  patch(old, [...fresh.childNodes]);
  if (old.type === 'checkbox') old.checked = checked;
  else if (old.matches('input, select:not(:focus)') && !old.typing && old.value !== value) old.value = value;
  return old;
}
