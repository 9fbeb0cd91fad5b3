// Streamlit follows the history, as it does for Back and Forward.
function build({ address }) {
  history.pushState({}, "", address)
  dispatchEvent(new PopStateEvent("popstate"))
  return []
}

export default (component) => { draw(component, build) }
