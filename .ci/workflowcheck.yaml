decls:
  # The checker objects to its use of reflect, but the result follows from the input.
  encoding/json.Unmarshal: false
