[
  &look {calls: [{tool: look, args: {}}]},
  *look, *look, *look, *look, *look, *look, *look, *look, *look, *look, *look,
  *look, *look, *look, *look, *look, *look, *look, *look, *look, *look, *look,
  *look, *look, *look, *look, *look, *look, *look, *look, *look, *look, *look,
  *look, *look, *look, *look, *look, *look, *look, *look, *look, *look, *look,
  Done at last.
]
