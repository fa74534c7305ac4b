from svmbench.selection.grids import Search as Search
