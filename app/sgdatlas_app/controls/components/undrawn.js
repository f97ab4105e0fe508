// Some of Bokeh's views throw if a change arrives before they are drawn, and the rest of that update
// is lost. Until then they write to a stand-in: drawing shows the latest values anyway.
function standIn(kind, part, make) {
  const {prototype} = kind.prototype.default_view, {initialize} = prototype
  prototype.initialize = function () {
    initialize.call(this)
    this[part] ??= make()
  }
}

standIn(Bokeh.Widgets.Select, "input_el", () => document.createElement("select"))
standIn(Bokeh.Models.ColorBar, "layout", () => ({has_size_changed: () => false}))
