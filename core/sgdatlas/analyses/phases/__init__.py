"""Phase diagrams over any two settings, and the remedy for a run that does not learn.

`axes` says what can be an axis, and `plane` which problem lies at a point. `cells` runs one
problem, `diagnosis` names its phase, and `borders` chooses the points that sharpen the picture.
`chance` repeats a cell from several starts, and `orders` hands all these runs out.
`survey` orders that work, `report` writes it up, and `diagram` is the computation itself.
`remedies` searches for settings that learn.
"""
