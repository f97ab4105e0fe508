export function render({model}) {
  const group = Object.assign(document.createElement("div"), {className: `buttons ${model.look}`, title: model.help})
  if (model.label) Object.assign(group, {role: "group", ariaLabel: model.label})

  // Buttons are reused, so that the keyboard's focus survives a change.
  const show = () => {
    while (group.children.length > model.options.length) group.lastChild.remove()
    model.options.forEach(([value, text, mark = "", detail = ""], index) => {
      const button = group.children[index] ?? group.appendChild(document.createElement("button"))
      Object.assign(button, {className: mark, ariaDescription: model.help})
      button.replaceChildren(document.createElement("span"))
      button.firstChild.append(...lineOf(text, model.maths))
      if (detail) button.appendChild(document.createElement("small")).append(...lineOf(detail, model.maths))
      button.ariaPressed = model.look === "action" || model.look === "tiles" ? null : String(value === model.value)
      button.ariaDisabled = String(mark === "off")
      button.onclick = () => mark !== "off" && relay(model, {value})
    })
  }
  model.on("options", show)
  model.on("value", show)
  show()
  return group
}
