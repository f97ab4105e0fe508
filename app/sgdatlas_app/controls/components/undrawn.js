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

// A glyph takes in new data in several steps, and throws if it is painted in between, as it is when
// the same update changes the layout. It asks to be painted once it has them all.
{
  const {prototype} = Bokeh.Models.GlyphRenderer.prototype.default_view, {update_data, paint} = prototype
  prototype.update_data = function (...given) {
    this.updates = (this.updates ?? 0) + 1
    return update_data.apply(this, given).finally(() => this.updates--)
  }
  prototype.paint = function (...given) {
    if (!this.updates) paint.apply(this, given)
  }
}
