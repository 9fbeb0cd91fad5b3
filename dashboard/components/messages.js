const FOLDED_LINES = 6
const FOLDED_LENGTH = 420

function pane({ blocks, fate, colour, reason }) {
  const body = element("div", { class: "body" }, ...blocks.map(([style, text]) => element("div", { class: `block ${style}` }, text)))
  const text = blocks.map(([, text]) => text).join("\n")
  const long = text.length > FOLDED_LENGTH || text.split("\n").length > FOLDED_LINES
  const more = element("button", {
    class: "more",
    onclick: () => { more.textContent = body.classList.toggle("open") ? "Show less" : "Show all" },
  }, "Show all")
  if (!long) body.classList.add("open")
  const why = fate && element("div", { class: "why" }, badge(fate, colour), " ", element("span", { class: "muted" }, reason))
  return element("div", { class: "pane" }, why, body, long && more)
}

function build({ cards, titles, actions }, send) {
  const heading = titles.length && element("div", { class: "panes titles" }, ...titles.map((title) => element("div", { class: "pane" }, title)))
  return [heading, ...cards.map((card) => element("article",
    { class: `message ${card.current ? "current" : ""}`, colour: card.colour, "aria-label": `Message ${card.index}` },
    element("div", { class: "head" },
      element("span", { class: "muted" }, `#${card.index}`),
      element("strong", {}, card.who),
      element("span", { class: "muted" }, card.detail),
      element("span", { class: "actions" }, ...actions.map((action) => element("button", {
        "aria-pressed": String(card.chosen === action.toLowerCase()),
        "aria-label": `${action} message ${card.index}`,
        onclick: () => send({ action: action.toLowerCase(), id: card.id }),
      }, action)))),
    element("div", { class: "panes" }, ...card.panes.map(pane))))].filter((node) => node)
}

export default (component) => draw(component, build)
