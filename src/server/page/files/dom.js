// Nodes are built here and never parsed from HTML, so a string can only ever become text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) node.append(child);
  return node;
}

export function element(tag, attributes = {}, children = []) {
  return fill(document.createElement(tag), attributes, children);
}

export function svgElement(tag, attributes = {}, children = []) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function byId(id) {
  return document.getElementById(id);
}

// Keeps the children that have not changed, and with them the reader's selection and focus.
export function updateChildren(parent, nodes) {
  const old = [...parent.childNodes];
  nodes.forEach((node, index) => {
    if (!old[index]) parent.append(node);
    else if (!old[index].isEqualNode(node)) old[index].replaceWith(node);
  });
  for (const extra of old.slice(nodes.length)) extra.remove();
}
