// Text only ever enters the page through append(), which makes text nodes: it is never parsed as HTML.
function element(tag, attributes, ...children) {
  const node = tag === "svg" || tag === "polyline"
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag)
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value
    else if (name === "colour") node.style.setProperty("--colour", value)
    else if (value !== undefined && value !== null && value !== "") node.setAttribute(name, value)
  }
  node.append(...children.filter((child) => child))
  return node
}

function badge(text, colour) {
  return element("span", { class: "badge", colour }, text)
}

function marked(pieces) {
  return pieces.map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece))
}

// Draws only when the data has changed, so that a rerun keeps focus, selected text and opened messages.
function draw(component, build) {
  const root = component.parentElement.querySelector(".root")
  const shown = new TextDecoder().decode(component.data)
  root.send = (event) => component.setTriggerValue("event", event)
  if (root.shown === shown) return root
  root.shown = shown
  const focused = root.getRootNode().activeElement?.getAttribute("aria-label")
  root.replaceChildren(...build(JSON.parse(shown), (event) => root.send(event), root))
  if (focused) [...root.querySelectorAll("[aria-label]")].find((node) => node.getAttribute("aria-label") === focused)?.focus({ preventScroll: true })
  return root
}
