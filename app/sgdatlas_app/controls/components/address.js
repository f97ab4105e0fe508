const ADDRESS_EVERY_MS = 150 // browsers refuse a page that rewrites its address too often

// Keeps the address equal to the state. Each change is one entry of the history, except that
// the moves of one slider share theirs. Returns a function that writes the address at once.
function followAddress(model, ask, isBehind) {
  let timer = null, isNewPlace = false
  let drag = null, dragOfEntry = null

  for (const type of ["pointerdown", "focusin"]) addEventListener(type, () => (drag = null), true)
  addEventListener("input", (event) => (drag = event.composedPath()[0].type === "range" ? (drag ?? {}) : null), true)

  const write = () => {
    timer = clearTimeout(timer) ?? null
    // After Back, wait until the server has followed. Its older addresses would erase Forward.
    if (isBehind()) return
    const differs = `${new URLSearchParams(location.search)}` !== `${new URLSearchParams(model.query)}`
    const isOwnEntry = isNewPlace && !(drag && drag === dragOfEntry) && window === top
    if (differs) {
      history[isOwnEntry ? "pushState" : "replaceState"](null, "", `?${model.query}`)
      dragOfEntry = drag
    }
    isNewPlace = true
  }
  addEventListener("popstate", () => {
    isNewPlace = false
    drag = dragOfEntry = null
    ask("return", location.search.slice(1))
  })
  model.on("query", () => (timer ??= setTimeout(write, ADDRESS_EVERY_MS)))
  model.on("answered", () => (timer ??= setTimeout(write)))
  write()
  return write
}
