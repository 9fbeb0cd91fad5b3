const FOLDED_LINES = 6
const FOLDED_LENGTH = 420

// `opened` outlasts a redraw, so that a choice on one message does not fold the others.
function pane({ blocks, fate, colour, reason, leftOut }, name, opened, showWhole) {
  const body = element("div", { class: "body" }, ...blocks.map(([style, pieces]) => element("div", { class: `block ${style}` }, ...marked(pieces))))
  const text = blocks.map(([, pieces]) => pieces.join("")).join("\n")
  const long = text.length > FOLDED_LENGTH || text.split("\n").length > FOLDED_LINES
  const more = element("button", { class: "more", onclick: () => unfold(!opened.has(name)) })
  const whole = element("button", { class: "more", onclick: showWhole }, `Show the other ${leftOut.toLocaleString("en")} characters`)
  function unfold(open) {
    if (open) opened.add(name)
    else opened.delete(name)
    body.classList.toggle("open", open || !long)
    more.textContent = open ? "Show less" : leftOut ? "Show more" : "Show all"
    whole.hidden = !open || !leftOut
  }
  unfold(opened.has(name))
  const why = fate && element("div", { class: "why" }, badge(fate, colour), " ", element("span", { class: "muted" }, reason))
  return element("div", { class: "pane" }, why, body, long && more, whole)
}

function actionButton(card, action, send) {
  const name = action.toLowerCase(), pressed = card.chosen.includes(name)
  const pinned = name === "drop" && card.chosen.includes("pin")
  return element("button", {
    "aria-pressed": String(pressed),
    "aria-label": `${action} message ${card.index}`,
    disabled: pinned ? "disabled" : "",
    title: pinned ? "It is pinned. Press Pin first." : "",
    onclick: () => send({ action: pressed && name !== "edit" ? `no-${name}` : name, id: card.id }),
  }, action)
}

function build({ cards, titles, actions, focus, query, visit }, send, root) {
  const opened = (root.opened ??= new Set())
  const sought = cards.find((card) => card.index === focus)
  root.arrived = sought && root.sought !== `${sought.id} ${query} ${visit}`
  root.sought = sought && `${sought.id} ${query} ${visit}`
  if (root.arrived && query) opened.add(`${sought.id} 0`)
  const heading = titles.length && element("div", { class: "panes titles" }, ...titles.map((title) => element("div", { class: "pane" }, title)))
  return [heading, ...cards.map((card) => element("article",
    { class: `message ${card.current ? "current" : ""} ${card === sought ? "focus" : ""}`, colour: card.colour, "aria-label": `Message ${card.index}` },
    element("div", { class: "head" },
      element("span", { class: "muted" }, `#${card.index}`),
      element("strong", {}, card.who),
      element("span", { class: "muted" }, card.detail),
      element("span", { class: "actions" }, ...actions.map((action) => actionButton(card, action, send)))),
    element("div", { class: "panes" }, ...card.panes.map((each, at) =>
      pane(each, `${card.id} ${at}`, opened, () => send({ action: "whole", id: card.id }))))))].filter((node) => node)
}

// The mark with the most of the search's words close after it, which is the passage that the excerpt showed.
const PASSAGE_LENGTH = 200

function bestMark(root) {
  let best, most = 0
  for (const block of root.querySelectorAll(".focus .block")) {
    const marks = []
    let at = 0
    for (const node of block.childNodes) {
      if (node.nodeName === "MARK") marks.push({ node, at, word: node.textContent.toLowerCase() })
      at += node.textContent.length
    }
    marks.forEach((first, position) => {
      const near = marks.slice(position, position + 32).filter((mark) => mark.at - first.at < PASSAGE_LENGTH)
      const words = new Set(near.map((mark) => mark.word))
      const reach = Math.max(...[...words].map((word) => near.find((mark) => mark.word === word).at)) - first.at
      const score = words.size - reach / PASSAGE_LENGTH / 2  // of two with the same words, the tighter one wins
      if (score > most) [best, most] = [first.node, score]
    })
  }
  return best
}

// What lies above may still be loading, so the message is held in view until the user takes over.
const HELD_MILLISECONDS = 4000

function holdInView(root) {
  const until = performance.now() + HELD_MILLISECONDS, user = new AbortController()
  for (const name of ["wheel", "pointerdown", "keydown"]) addEventListener(name, () => user.abort(), { signal: user.signal })
  let top, target
  const hold = () => {
    if (!target?.isConnected) target = bestMark(root) ?? root.querySelector(".focus")
    if (!target || user.signal.aborted || performance.now() > until) return user.abort()
    if (target.getBoundingClientRect().top !== top) target.scrollIntoView({ block: "center" })
    top = target.getBoundingClientRect().top
    setTimeout(hold, 100)
  }
  hold()
}

export default (component) => {
  const root = draw(component, build)
  if (root.arrived) holdInView(root)
  root.arrived = false
}
