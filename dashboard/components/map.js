function build({ stretches, legend }, send) {
  const bars = stretches.map(({ id, label, tokens, left, colour, listed }) => {
    const bar = element("button", {
      class: listed ? "listed" : "", colour, title: label, "aria-label": label, tabindex: -1, onclick: () => send({ action: "open", id }),
    })
    bar.style.flexGrow = tokens
    bar.style.setProperty("--left", `${left * 100}%`)
    return bar
  })
  return [
    element("div", { class: "map", role: "group", "aria-label": "Map of the context" }, ...bars),
    element("div", { class: "legend" },
      ...legend.map(([text, colour]) => element("span", {}, element("span", { class: "dot", colour }), text)),
      element("span", { class: "muted" }, "Width is a message's size, and the solid part is what is sent. Click to go to it.")),
  ]
}

export default (component) => { draw(component, build) }
