const MS_PER_FRAME = 90
// The server echoes values with a delay. Moving the thumb to an old one would fight the hand.
const SETTLE_MS = 500

// Every frame is in the browser already, so playing costs the server nothing.
export function render({model, view}) {
  const root = document.createElement("div")
  root.className = "transport"
  root.innerHTML = `<button title="Play or pause the run."></button><input type="range" min="0" aria-label="Moment" title="The moment on show."><output></output>`
  const [button, slider, label] = root.children
  let timer = null, touched = -Infinity, settle = null

  const show = () => {
    // A lesson has a filter of the same name as the page that lent its plots.
    for (const found of view.model.document?.all_models ?? []) {
      if (found.name === model.filter_name) found.group = Number(slider.value)
    }
    label.textContent = slider.ariaValueText = model.labels[slider.value] ?? ""
  }
  const pause = () => {
    timer = clearInterval(timer) ?? null
    button.textContent = "Play"
    if (model.value !== Number(slider.value)) model.value = Number(slider.value)
  }
  const play = () => {
    if (slider.value === slider.max) slider.value = 0
    button.textContent = "Pause"
    timer = setInterval(() => {
      slider.stepUp()
      show()
      if (slider.value === slider.max || !root.isConnected) pause()
    }, MS_PER_FRAME)
  }
  const follow = () => {
    slider.max = model.last
    if (timer === null) slider.value = model.value
    show()
  }

  button.onclick = () => (timer === null ? play() : pause())
  slider.oninput = () => {
    touched = performance.now()
    show()
  }
  slider.onchange = pause
  model.on("value", () => {
    clearTimeout(settle)
    settle = setTimeout(follow, Math.max(0, touched + SETTLE_MS - performance.now()))
  })
  model.on("labels", show)
  follow()
  pause()
  return root
}
