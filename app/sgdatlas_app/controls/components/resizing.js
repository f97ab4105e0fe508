// Panel 1.11 lays a plot out again only if its card changes size too. But a plot also shrinks when
// its legend wraps, and grows when it fills the screen.
const plotView = Bokeh.Models.Plot.prototype.default_view.prototype
const afterResize = plotView.after_resize
plotView.after_resize = function () {
  afterResize.call(this)
  const isStale = (side) => Math.abs(this.layout.bbox[side] - this.bbox[side]) > 1
  if (this.is_displayed && this.layout && ["width", "height"].some(isStale)) this.compute_layout()
}
