function sparkline(values, colour) {
  const top = Math.max(0.8, ...values)
  const points = (values.length > 1 ? values : [values[0], values[0]])
    .map((value, at, all) => `${1 + (at * 108) / (all.length - 1)},${25 - (Math.max(value, 0) / top) * 24}`)
  return element("svg", { width: 110, height: 26, role: "img", "aria-label": "Alignment by turn" },
    element("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 1.6 }))
}

function content(cell) {
  if (cell.spark?.length) return [sparkline(cell.spark, cell.colour)]
  if (cell.badge) return [badge(cell.text, cell.colour)]
  return [
    cell.colour && element("span", { class: "dot", colour: cell.colour }),
    element("span", { class: cell.muted ? "muted" : "" }, ...marked(cell.marked ?? [cell.text])),
    cell.sub && element("span", { class: "sub" }, cell.sub),
  ]
}

function build({ columns, rows, selected, opens, sort, descending, label }, send) {
  const ticks = []
  const report = () => send({ action: "select", ids: rows.filter((_, at) => ticks[at].checked).map((row) => row.id) })
  const tick = (name, checked, onchange) => Object.assign(
    element("input", { type: "checkbox", "aria-label": name, onchange, onclick: (event) => event.stopPropagation() }),
    { checked })
  const all = selected && tick("Select all", rows.every((row) => selected.includes(row.id)), () => {
    ticks.forEach((box) => { box.checked = all.checked })
    report()
  })
  const head = element("tr", {}, all && element("th", { class: "tick" }, all), ...columns.map((column) => {
    const sorted = column.sort && column.sort === sort
    const text = column.label + (sorted ? (descending ? " ↓" : " ↑") : "")
    return element("th",
      { class: column.align, title: column.help, scope: "col", "aria-sort": sorted ? (descending ? "descending" : "ascending") : "" },
      column.sort ? element("button", { onclick: () => send({ action: "sort", id: column.sort }) }, text) : element("span", {}, text))
  }))
  const body = rows.map((row) => {
    if (selected) ticks.push(tick(`Select ${row.cells[0].text}`, selected.includes(row.id), report))
    return element("tr",
      { class: `${opens ? "opens" : ""} ${row.current ? "current" : ""}`, onclick: opens ? () => send({ action: "open", id: row.id }) : null },
      selected && element("td", { class: "tick", onclick: (event) => event.stopPropagation() }, ticks.at(-1)),
      ...row.cells.map((cell, at) => element("td", { class: columns[at].align, title: cell.help },
        ...(opens && at === 0 ? [element("button", {}, ...content(cell))] : content(cell)))))
  })
  return [element("table", { "aria-label": label }, element("thead", {}, head), element("tbody", {}, ...body))]
}

// Headings stay in view as the page scrolls. A table that is too wide has to scroll in a box of its own.
export default (component) => {
  const root = draw(component, build)
  const fit = () => root.classList.toggle("scrolls", root.firstChild.offsetWidth > root.offsetWidth + 1)
  root.observer ??= new ResizeObserver(() => requestAnimationFrame(fit))
  root.observer.observe(root)
  fit()
}
